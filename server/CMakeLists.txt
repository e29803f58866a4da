add_library(leveret_core STATIC
  broker/broker.cpp
  broker/catalog.cpp
  broker/dead_letter.cpp
  broker/definitions.cpp
  broker/exchange.cpp
  broker/followups.cpp
  broker/log.cpp
  broker/message.cpp
  broker/message_map.cpp
  broker/publish_gate.cpp
  broker/router.cpp
  broker/virtual_host.cpp
  exchanges/built_in.cpp
  exchanges/headers.cpp
  exchanges/last_value.cpp
  exchanges/topic.cpp
  queues/expiry.cpp
  queues/message_list.cpp
  queues/pager.cpp
  queues/queue.cpp
  queues/queue_settings.cpp)
target_link_libraries(leveret_core PUBLIC leveret_protocol leveret_storage PRIVATE spdlog::spdlog)

add_library(leveret_amqp STATIC
  amqp/channel.cpp
  amqp/channel_scope.cpp
  amqp/channel_table.cpp
  amqp/confirms.cpp
  amqp/connection.cpp
  amqp/consuming.cpp
  amqp/exchange_methods.cpp
  amqp/extra_keys.cpp
  amqp/generated_name.cpp
  amqp/handshake.cpp
  amqp/outbox.cpp
  amqp/publishing.cpp
  amqp/queue_methods.cpp
  amqp/subscription.cpp)
target_link_libraries(leveret_amqp PUBLIC leveret_core)

add_library(leveret_server STATIC
  config_file.cpp
  http/health.cpp
  net/event_loop.cpp
  net/listener.cpp
  net/resource_monitor.cpp
  net/server.cpp
  net/session.cpp
  options.cpp)
target_link_libraries(leveret_server PUBLIC leveret_amqp PRIVATE CLI11::CLI11)

add_executable(leveret main.cpp)
target_link_libraries(leveret PRIVATE leveret_server)
