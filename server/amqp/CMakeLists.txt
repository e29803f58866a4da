add_library(leveret_amqp STATIC
  channel.cpp
  channel_context.cpp
  channel_table.cpp
  connection.cpp
  connection_details.cpp
  consuming.cpp
  handshake.cpp
  outbox.cpp
  publishing.cpp
  sasl.cpp
  settlement_job.cpp
  subscription.cpp
  topology.cpp
  transactions.cpp)
target_link_libraries(leveret_amqp PUBLIC leveret_core)
