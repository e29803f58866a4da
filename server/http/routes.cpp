#include "server/http/routes.h"

#include <fmt/format.h>

#include "server/http/api/handlers.h"

namespace leveret::http {
namespace {

using enum Route::Scope;
using enum Route::Tag;

constexpr std::size_t large_body_bytes = 64U << 20U;

// The first route that matches is used.
constexpr auto routes = std::to_array<Route>({
    {Verb::get, "/", anyone, serve_console, node},
    {Verb::get, "/console/{file}", anyone, serve_console, node},
    {Verb::get, "/console/{folder}/{file}", anyone, serve_console, node},
    {Verb::get, "/health", anyone, report_role, node},
    {Verb::get, "/health/ready", anyone, check_ready, node},
    {Verb::get, "/health/leader", anyone, check_leader, node},
    {Verb::get, "/metrics", anyone, write_metrics, either},
    {Verb::get, "/metrics/per-object", monitoring, write_metrics_per_object, either},
    {Verb::get, "/mqtt", anyone, open_mqtt_websocket},

    {Verb::get, "/api/overview", management, show_overview},
    {Verb::get, "/api/cluster-name", management, show_cluster_name, node},
    {Verb::get, "/api/nodes", monitoring, list_nodes},
    {Verb::get, "/api/nodes/{node}", monitoring, show_node},
    {Verb::get, "/api/nodes/{node}/memory", monitoring, show_node_memory},
    {Verb::get, "/api/auth", management, show_login_settings, node},
    {Verb::get, "/api/version", management, show_version, node},
    {Verb::get, "/api/whoami", management, show_self, node},
    {Verb::get, "/api/whoami/vhosts", management, list_own_hosts},
    {Verb::put, "/api/whoami/password", management, change_own_password},
    {Verb::get, "/api/feature-flags", management, list_feature_flags},
    {Verb::get, "/api/deprecated-features", management, list_deprecated_features},
    {Verb::get, "/api/deprecated-features/used", management, list_used_deprecated_features},
    {Verb::get, "/api/aliveness-test/{vhost}", management, check_aliveness},
    {Verb::get, "/api/healthchecks/node", management, report_healthy},
    {Verb::get, "/api/health/checks/alarms", management, check_alarms},
    {Verb::get, "/api/health/checks/local-alarms", management, check_alarms, either},
    {Verb::get, "/api/health/checks/virtual-hosts", management, report_healthy},
    {Verb::get, "/api/health/checks/is-in-service", management, check_ready, node},
    {Verb::get, "/api/health/checks/ready-to-serve-clients", management, check_ready, node},
    {Verb::get, "/api/health/checks/node-is-quorum-critical", management, check_quorum_critical, node},
    {Verb::get, "/api/health/checks/metadata-store/initialized", management, report_healthy},
    {Verb::get, "/api/health/checks/metadata-store/initialized/with-data", management, report_healthy},
    {Verb::get, "/api/health/checks/port-listener/{port}", management, check_port, node},
    {Verb::get, "/api/health/checks/protocol-listener/{protocols}", management, check_protocols, node},
    {Verb::get, "/api/health/checks/certificate-expiration/{count}/{unit}", management, check_certificate, node},

    {Verb::get, "/api/cluster", monitoring, show_cluster, node},
    {Verb::post, "/api/cluster/switchover", administrator, switch_over, node},
    {Verb::post, "/api/cluster/force-leader", administrator, force_leader, node},
    {Verb::delete_, "/api/cluster/nodes/{node}", administrator, remove_node, node},

    {Verb::get, "/api/connections", management, list_connections},
    {Verb::get, "/api/connections/username/{user}", monitoring, list_connections},
    {Verb::delete_, "/api/connections/username/{user}", administrator, close_connection},
    {Verb::get, "/api/connections/{connection}", management, show_connection},
    {Verb::delete_, "/api/connections/{connection}", management, close_connection},
    {Verb::get, "/api/connections/{connection}/channels", management, list_channels},
    {Verb::get, "/api/channels", management, list_channels},
    {Verb::get, "/api/channels/{channel}", management, show_channel},
    {Verb::get, "/api/consumers", management, list_consumers},
    {Verb::get, "/api/consumers/{vhost}", management, list_consumers},

    {Verb::get, "/api/exchanges", management, list_exchanges},
    {Verb::get, "/api/exchanges/{vhost}", management, list_exchanges},
    {Verb::get, "/api/exchanges/{vhost}/{exchange}", management, show_exchange},
    {Verb::put, "/api/exchanges/{vhost}/{exchange}", management, put_exchange},
    {Verb::delete_, "/api/exchanges/{vhost}/{exchange}", management, delete_exchange},
    {Verb::post, "/api/exchanges/{vhost}/{exchange}/publish", management, publish_message, leader, large_body_bytes},
    {Verb::post, "/api/exchanges/{vhost}/{exchange}/explain", management, explain_message},
    {Verb::get, "/api/exchanges/{vhost}/{exchange}/bindings/source", management, list_bindings_from},
    {Verb::get, "/api/exchanges/{vhost}/{exchange}/bindings/destination", management, list_bindings_to},
    {Verb::get, "/api/exchanges/{vhost}/{exchange}/values", management, list_values},
    {Verb::delete_, "/api/exchanges/{vhost}/{exchange}/values", management, purge_values},
    {Verb::get, "/api/exchanges/{vhost}/{exchange}/values/{key}", management, show_value},
    {Verb::put, "/api/exchanges/{vhost}/{exchange}/values/{key}", management, put_value, leader, large_body_bytes},
    {Verb::get, "/api/exchanges/{vhost}/{exchange}/values/{key}/history", management, show_history},
    {Verb::delete_, "/api/exchanges/{vhost}/{exchange}/values/{key}", management, delete_value},
    {Verb::get, "/api/exchanges/{vhost}/{exchange}/events", feed, stream_events},
    {Verb::post, "/api/exchanges/{vhost}/{exchange}/events", management, stream_events},
    {Verb::options, "/api/exchanges/{vhost}/{exchange}/events", anyone, answer_preflight, node},
    {Verb::post, "/api/tokens", management, make_token},
    {Verb::get, "/api/exchanges/{vhost}/{exchange}/delayed", management, peek_delayed},
    {Verb::delete_, "/api/exchanges/{vhost}/{exchange}/delayed", management, purge_delayed},

    {Verb::get, "/api/queues", management, list_queues},
    {Verb::get, "/api/queues/detailed", management, list_queues},
    {Verb::get, "/api/queues/{vhost}", management, list_queues},
    {Verb::get, "/api/queues/{vhost}/{queue}", management, show_queue},
    {Verb::put, "/api/queues/{vhost}/{queue}", management, put_queue},
    {Verb::delete_, "/api/queues/{vhost}/{queue}", management, delete_queue},
    {Verb::get, "/api/queues/{vhost}/{queue}/bindings", management, list_bindings_to},
    {Verb::delete_, "/api/queues/{vhost}/{queue}/contents", management, purge_queue},
    {Verb::post, "/api/queues/{vhost}/{queue}/get", management, get_messages},
    {Verb::get, "/api/queues/{vhost}/{queue}/peek", management, peek_messages},
    {Verb::get, "/api/queues/{vhost}/{queue}/delayed", management, peek_retries},
    {Verb::delete_, "/api/queues/{vhost}/{queue}/delayed", management, purge_retries},
    {Verb::post, "/api/queues/{vhost}/{queue}/move", management, move_messages},
    {Verb::get, "/api/queues/{vhost}/{queue}/failed-jobs", management, list_queue_failed_jobs},
    {Verb::post, "/api/queues/{vhost}/{queue}/discard", management, discard_messages},
    {Verb::post, "/api/queues/{vhost}/{queue}/retry", management, retry_now},
    {Verb::post, "/api/queues/{vhost}/{queue}/pause", management, pause_queue},
    {Verb::post, "/api/queues/{vhost}/{queue}/resume", management, resume_queue},
    {Verb::get, "/api/failed-jobs", management, list_failed_jobs},
    {Verb::get, "/api/failed-jobs/{vhost}", management, list_failed_jobs},
    {Verb::get, "/api/topology/{vhost}", management, show_topology},

    {Verb::get, "/api/bindings", management, list_bindings},
    {Verb::get, "/api/bindings/{vhost}", management, list_bindings},
    {Verb::get, "/api/bindings/{vhost}/e/{source}/q/{queue}", management, list_bindings_to},
    {Verb::post, "/api/bindings/{vhost}/e/{source}/q/{queue}", management, add_binding},
    {Verb::get, "/api/bindings/{vhost}/e/{source}/q/{queue}/{properties}", management, show_binding},
    {Verb::delete_, "/api/bindings/{vhost}/e/{source}/q/{queue}/{properties}", management, delete_binding},
    {Verb::get, "/api/bindings/{vhost}/e/{source}/e/{exchange}", management, list_bindings_to},
    {Verb::post, "/api/bindings/{vhost}/e/{source}/e/{exchange}", management, add_binding},
    {Verb::get, "/api/bindings/{vhost}/e/{source}/e/{exchange}/{properties}", management, show_binding},
    {Verb::delete_, "/api/bindings/{vhost}/e/{source}/e/{exchange}/{properties}", management, delete_binding},

    {Verb::get, "/api/vhosts", management, list_hosts},
    {Verb::get, "/api/vhosts/{vhost}", administrator, show_host},
    {Verb::put, "/api/vhosts/{vhost}", administrator, put_host},
    {Verb::delete_, "/api/vhosts/{vhost}", administrator, delete_host},
    {Verb::get, "/api/vhosts/{vhost}/connections", management, list_connections},
    {Verb::get, "/api/vhosts/{vhost}/channels", management, list_channels},
    {Verb::get, "/api/vhosts/{vhost}/permissions", administrator, list_permissions},
    {Verb::get, "/api/vhosts/{vhost}/topic-permissions", administrator, list_topic_permissions},
    {Verb::get, "/api/vhost-limits", management, list_host_limits},
    {Verb::get, "/api/vhost-limits/{vhost}", management, list_host_limits},
    {Verb::put, "/api/vhost-limits/{vhost}/{limit}", administrator, change_host_limit},
    {Verb::delete_, "/api/vhost-limits/{vhost}/{limit}", administrator, change_host_limit},

    {Verb::get, "/api/policies", management, list_policies},
    {Verb::get, "/api/policies/{vhost}", management, list_policies},
    {Verb::get, "/api/policies/{vhost}/{policy}", policymaker, show_policy},
    {Verb::put, "/api/policies/{vhost}/{policy}", policymaker, put_policy},
    {Verb::delete_, "/api/policies/{vhost}/{policy}", policymaker, delete_policy},
    {Verb::post, "/api/policies/{vhost}/{policy}/preview", policymaker, preview_policy},
    {Verb::get, "/api/operator-policies", management, list_operator_policies},
    {Verb::get, "/api/operator-policies/{vhost}", management, list_operator_policies},
    {Verb::get, "/api/operator-policies/{vhost}/{name}", administrator, show_operator_policy},
    {Verb::put, "/api/operator-policies/{vhost}/{name}", administrator, put_operator_policy},
    {Verb::delete_, "/api/operator-policies/{vhost}/{name}", administrator, delete_operator_policy},
    {Verb::post, "/api/operator-policies/{vhost}/{name}/preview", administrator, preview_operator_policy},

    {Verb::get, "/api/parameters", policymaker, list_parameters},
    {Verb::get, "/api/parameters/{component}", policymaker, list_parameters},
    {Verb::get, "/api/parameters/{component}/{vhost}", policymaker, list_parameters},
    {Verb::get, "/api/parameters/{component}/{vhost}/{name}", policymaker, show_parameter},
    {Verb::put, "/api/parameters/{component}/{vhost}/{name}", policymaker, put_parameter},
    {Verb::delete_, "/api/parameters/{component}/{vhost}/{name}", policymaker, delete_parameter},
    {Verb::get, "/api/global-parameters", policymaker, list_global_parameters},
    {Verb::get, "/api/global-parameters/{name}", policymaker, show_global_parameter},
    {Verb::put, "/api/global-parameters/{name}", policymaker, put_global_parameter},
    {Verb::delete_, "/api/global-parameters/{name}", policymaker, delete_parameter},
    {Verb::get, "/api/shovels", monitoring, list_shovels},
    {Verb::get, "/api/shovels/{vhost}", monitoring, list_shovels},
    {Verb::get, "/api/federation-links", monitoring, list_federation_links},
    {Verb::get, "/api/federation-links/{vhost}", monitoring, list_federation_links},

    {Verb::get, "/api/users", administrator, list_users},
    {Verb::get, "/api/users/without-permissions", administrator, list_users_without_permissions},
    {Verb::get, "/api/users/{user}", administrator, show_user},
    {Verb::put, "/api/users/{user}", administrator, put_user},
    {Verb::delete_, "/api/users/{user}", administrator, delete_user},
    {Verb::get, "/api/users/{user}/permissions", administrator, list_permissions},
    {Verb::get, "/api/permissions", administrator, list_permissions},
    {Verb::get, "/api/permissions/{vhost}/{user}", administrator, show_permissions},
    {Verb::put, "/api/permissions/{vhost}/{user}", administrator, put_permissions},
    {Verb::delete_, "/api/permissions/{vhost}/{user}", administrator, delete_permissions},
    {Verb::get, "/api/users/{user}/topic-permissions", administrator, list_topic_permissions},
    {Verb::get, "/api/topic-permissions", administrator, list_topic_permissions},
    {Verb::get, "/api/topic-permissions/{vhost}/{user}", administrator, show_topic_permissions},
    {Verb::put, "/api/topic-permissions/{vhost}/{user}", administrator, put_topic_permissions},
    {Verb::delete_, "/api/topic-permissions/{vhost}/{user}", administrator, delete_topic_permissions},
    {Verb::get, "/api/topic-permissions/{vhost}/{user}/{exchange}", administrator, show_topic_permissions},
    {Verb::delete_, "/api/topic-permissions/{vhost}/{user}/{exchange}", administrator, delete_topic_permissions},
    {Verb::get, "/api/user-limits", management, list_user_limits},
    {Verb::get, "/api/user-limits/{user}", management, list_user_limits},
    {Verb::put, "/api/user-limits/{user}/{limit}", administrator, change_user_limit},
    {Verb::delete_, "/api/user-limits/{user}/{limit}", administrator, change_user_limit},

    {Verb::get, "/api/definitions", administrator, export_definitions},
    {Verb::post, "/api/definitions", administrator, import_posted_definitions, leader, large_body_bytes},
    {Verb::get, "/api/definitions/{vhost}", administrator, export_definitions},
    {Verb::post, "/api/definitions/{vhost}", administrator, import_posted_definitions, leader, large_body_bytes},
    {Verb::get, "/api/backups", administrator, list_backups},
    {Verb::post, "/api/backups", administrator, make_backup},
    {Verb::get, "/api/audit", administrator, list_audit_trail},
});

}  // namespace

const Route& find_route(Call& call) {
  const Verb method = call.request.method() == Verb::head ? Verb::get : call.request.method();
  std::vector<std::string> allowed;
  do {
    for (const Route& route : routes) {
      if (!call.target.matches(route.path)) continue;
      if (route.method == method) return route;
      allowed.emplace_back(to_string(route.method));
    }
  } while (allowed.empty() && call.target.drop_trailing_slash());
  if (allowed.empty()) throw not_found();
  call.response.set(Header::allow, fmt::to_string(fmt::join(allowed, ", ")));
  throw Failure(Status::method_not_allowed, "method_not_allowed",
                fmt::format("this path takes {}", fmt::join(allowed, ", ")));
}

}  // namespace leveret::http
