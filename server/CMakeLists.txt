include(core.cmake)
add_subdirectory(amqp)
add_subdirectory(cluster)
add_subdirectory(definitions)
add_subdirectory(http)

add_library(leveret_server STATIC
  config/options.cpp
  maintenance/check_config.cpp
  maintenance/repair.cpp
  maintenance/repair_messages.cpp
  maintenance/repaired_topology.cpp
  net/definitions_reloader.cpp
  net/event_loop.cpp
  net/listener.cpp
  net/resource_monitor.cpp
  net/run_server.cpp
  net/server.cpp
  net/service_manager.cpp
  net/session.cpp
  net/tls.cpp)
target_link_libraries(leveret_server PUBLIC leveret_amqp leveret_http PRIVATE CLI11::CLI11 leveret_definitions)

add_executable(leveret main.cpp)
target_link_libraries(leveret PRIVATE leveret_server)
