add_library(leveret_mqtt STATIC
  codec/packets.cpp
  codec/properties.cpp
  codec/replies.cpp
  connection.cpp
  delivering.cpp
  handshake.cpp
  in_flight.cpp
  messages.cpp
  outbox.cpp
  publishing.cpp
  queues.cpp
  service.cpp
  session.cpp
  session_record.cpp
  subscribing.cpp
  subscriptions.cpp
  topics.cpp)
target_link_libraries(leveret_mqtt PUBLIC leveret_core)
