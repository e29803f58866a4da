#pragma once

#include "server/clients/client.h"
#include "server/http/call.h"

namespace leveret::http {

// The handlers that routes.cpp names, grouped by file. A handler that makes a change need not wait for the sync,
// because dispatch() waits before it answers.

// overview.cpp
Task show_overview(Call& call);
void show_login_settings(Call& call);
void show_cluster_name(Call& call);
void show_version(Call& call);

// account.cpp
void show_self(Call& call);
void list_own_hosts(Call& call);
void change_own_password(Call& call);
// Returns which of the three rights the user has to a queue or an exchange of that name.
[[nodiscard]] json::object rights_json(const Call& call, const VirtualHost& host, std::string_view name);

// features.cpp
Task list_feature_flags(Call& call);
Task list_deprecated_features(Call& call);
Task list_used_deprecated_features(Call& call);

// nodes.cpp
Task list_nodes(Call& call);
void show_node(Call& call);
void show_node_memory(Call& call);
[[nodiscard]] json::array exchange_types_json(const Call& call);

// cluster.cpp
void show_cluster(Call& call);
Task switch_over(Call& call);
Task force_leader(Call& call);
Task remove_node(Call& call);
[[nodiscard]] json::object member_json(const cluster::Status& status, const cluster::NodeStatus& node);

// health.cpp
void report_healthy(Call& call);
void report_role(Call& call);
void check_ready(Call& call);
void check_leader(Call& call);
void check_quorum_critical(Call& call);
void check_alarms(Call& call);
void check_port(Call& call);
void check_protocols(Call& call);
void check_certificate(Call& call);
void check_aliveness(Call& call);

// connections.cpp
Task list_connections(Call& call);
void show_connection(Call& call);
Task close_connection(Call& call);
Task list_channels(Call& call);
void show_channel(Call& call);
Task list_consumers(Call& call);
[[nodiscard]] json::object consumer_json(const Call& call, const Consumer& consumer);
// No chosen connection is open when the task ends.
Task close_connections_where(Call& call, std::string_view reason, std::function<bool(const Client&)> is_chosen);

// exchanges.cpp
Task list_exchanges(Call& call);
void show_exchange(Call& call);
void put_exchange(Call& call);
void delete_exchange(Call& call);
// Returns the exchange in the path. Fails, naming the types that would do, unless `is_suitable` holds for it.
[[nodiscard]] Exchange& suitable_exchange(const Call& call, Right right, bool (*is_suitable)(const Exchange&));

// feeds.cpp
Task stream_events(Call& call);
void make_token(Call& call);
void answer_preflight(Call& call);
void open_mqtt_websocket(Call& call);

// queues.cpp
Task list_queues(Call& call);
void show_queue(Call& call);
void put_queue(Call& call);
void delete_queue(Call& call);
void purge_queue(Call& call);
void pause_queue(Call& call);
void resume_queue(Call& call);

// bindings.cpp
Task list_bindings(Call& call);
Task list_bindings_from(Call& call);
Task list_bindings_to(Call& call);
Task show_binding(Call& call);
Task add_binding(Call& call);
Task delete_binding(Call& call);

// publishing.cpp, get_messages.cpp, peeking.cpp and moves.cpp
Task publish_message(Call& call);
Task get_messages(Call& call);
Task peek_messages(Call& call);
Task move_messages(Call& call);

// failed_jobs.cpp and chosen_messages.cpp
Task list_failed_jobs(Call& call);
Task list_queue_failed_jobs(Call& call);
Task discard_messages(Call& call);
Task retry_now(Call& call);

// explain.cpp and topology.cpp
void explain_message(Call& call);
Task show_topology(Call& call);

// delayed.cpp
Task peek_retries(Call& call);
Task purge_retries(Call& call);
Task peek_delayed(Call& call);
Task purge_delayed(Call& call);

// last_values.cpp
Task list_values(Call& call);
Task show_value(Call& call);
Task show_history(Call& call);
Task put_value(Call& call);
void delete_value(Call& call);
Task purge_values(Call& call);

// hosts.cpp
Task list_hosts(Call& call);
Task show_host(Call& call);
void put_host(Call& call);
Task delete_host(Call& call);

// limits.cpp
Task list_host_limits(Call& call);
Task list_user_limits(Call& call);
// These two set the limit for a PUT, and clear it for a DELETE.
void change_host_limit(Call& call);
void change_user_limit(Call& call);
void require_known_limit(std::string_view name, std::span<const std::string_view> known);

// policies.cpp
Task list_policies(Call& call);
void show_policy(Call& call);
void put_policy(Call& call);
Task preview_policy(Call& call);
void delete_policy(Call& call);
Task list_operator_policies(Call& call);
void show_operator_policy(Call& call);
void put_operator_policy(Call& call);
Task preview_operator_policy(Call& call);
void delete_operator_policy(Call& call);

// parameters.cpp
Task list_parameters(Call& call);
void show_parameter(Call& call);
void put_parameter(Call& call);
void delete_parameter(Call& call);
Task list_global_parameters(Call& call);
void show_global_parameter(Call& call);
void put_global_parameter(Call& call);
Task list_shovels(Call& call);
Task list_federation_links(Call& call);

// users.cpp
Task list_users(Call& call);
Task list_users_without_permissions(Call& call);
void show_user(Call& call);
void put_user(Call& call);
Task delete_user(Call& call);
[[nodiscard]] User& user_in_path(const Call& call);

// permissions.cpp
Task list_permissions(Call& call);
void show_permissions(Call& call);
void put_permissions(Call& call);
Task delete_permissions(Call& call);
Task list_topic_permissions(Call& call);
void show_topic_permissions(Call& call);
void put_topic_permissions(Call& call);
void delete_topic_permissions(Call& call);

// definitions.cpp
Task export_definitions(Call& call);
Task import_posted_definitions(Call& call);
// Imports the request's body as the only entry of `section`.
void import_entry(Call& call, std::string_view section);

// audit.cpp
Task list_audit_trail(Call& call);

// backup.cpp
Task list_backups(Call& call);
Task make_backup(Call& call);

// ../metrics.cpp and ../console.cpp
Task write_metrics(Call& call);
Task write_metrics_per_object(Call& call);
void serve_console(Call& call);

}  // namespace leveret::http
