add_library(leveret_core STATIC
  access/host_access.cpp
  access/password.cpp
  broker/argument_reader.cpp
  broker/broker.cpp
  broker/catalog.cpp
  broker/dead_letter.cpp
  broker/definitions.cpp
  broker/delayed_messages.cpp
  broker/exchange.cpp
  broker/followups.cpp
  broker/generated_name.cpp
  broker/log.cpp
  broker/message.cpp
  broker/message_map.cpp
  broker/pattern.cpp
  broker/policies.cpp
  broker/publish_gate.cpp
  broker/published_properties.cpp
  broker/router.cpp
  broker/virtual_host.cpp
  exchanges/built_in.cpp
  exchanges/consistent_hash.cpp
  exchanges/delayed.cpp
  exchanges/headers.cpp
  exchanges/last_value/exchange.cpp
  exchanges/last_value/merge_patch.cpp
  exchanges/last_value/messages.cpp
  exchanges/last_value/settings.cpp
  exchanges/last_value/snapshot.cpp
  exchanges/topic.cpp
  queues/backoff.cpp
  queues/conflating_list.cpp
  queues/held_letters.cpp
  queues/message_list.cpp
  queues/message_list_expiry.cpp
  queues/message_list_peeking.cpp
  queues/pager.cpp
  queues/queue.cpp
  queues/queue_settings.cpp
  queues/unique_keys.cpp
  queues/waiting_retries.cpp)
target_link_libraries(leveret_core PUBLIC leveret_protocol leveret_storage PRIVATE Boost::json OpenSSL::Crypto spdlog::spdlog)
# Boost.Regex takes as long to compile as the rest together.
set_source_files_properties(broker/pattern.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(leveret_definitions STATIC definitions/import.cpp definitions/json_entry.cpp definitions/parse.cpp)
target_link_libraries(leveret_definitions PUBLIC leveret_core PRIVATE Boost::json)

add_library(leveret_amqp STATIC
  amqp/channel.cpp
  amqp/channel_scope.cpp
  amqp/channel_table.cpp
  amqp/confirms.cpp
  amqp/connection.cpp
  amqp/consuming.cpp
  amqp/handshake.cpp
  amqp/outbox.cpp
  amqp/publishing.cpp
  amqp/subscription.cpp
  amqp/topology.cpp)
target_link_libraries(leveret_amqp PUBLIC leveret_core)

add_subdirectory(http)

add_library(leveret_server STATIC
  load_definitions.cpp
  net/event_loop.cpp
  net/listener.cpp
  net/resource_monitor.cpp
  net/server.cpp
  net/session.cpp
  net/tls.cpp
  options.cpp)
target_link_libraries(leveret_server PUBLIC leveret_amqp PRIVATE CLI11::CLI11 leveret_definitions leveret_http leveret_common OpenSSL::SSL)

add_executable(leveret main.cpp)
target_link_libraries(leveret PRIVATE leveret_server)
