include(core.cmake)
add_subdirectory(amqp)
add_subdirectory(definitions)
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
