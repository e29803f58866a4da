add_library(leveret_amqp STATIC
  body_frames.cpp
  channel/channel.cpp
  channel/channel_context.cpp
  channel/channel_table.cpp
  channel/consuming.cpp
  channel/publishing.cpp
  channel/rejection.cpp
  channel/settlement_job.cpp
  channel/subscription.cpp
  channel/topology.cpp
  channel/transactions.cpp
  connection.cpp
  connection_alarms.cpp
  connection_bodies.cpp
  connection_details.cpp
  handshake.cpp
  outbox.cpp
  sasl.cpp)
target_link_libraries(leveret_amqp PUBLIC leveret_core)
