include(core.cmake)
add_subdirectory(amqp)
add_subdirectory(cluster)
add_subdirectory(definitions)
add_subdirectory(http)
add_subdirectory(mqtt)
add_subdirectory(net/cluster)

add_library(leveret_net STATIC
  net/definitions_reloader.cpp
  net/event_loop.cpp
  net/io_thread.cpp
  net/listener.cpp
  net/resource_monitor.cpp
  net/server.cpp
  net/service_manager.cpp
  net/session.cpp
  net/socket_session.cpp
  net/socket_stream.cpp
  net/socket_worker.cpp
  net/threaded_session.cpp
  net/tls.cpp
  net/websocket_session.cpp)
target_link_libraries(leveret_net PUBLIC leveret_amqp leveret_http leveret_mqtt PRIVATE leveret_definitions)
# Beast's WebSocket takes long to optimise fully, and a client's time goes to its system calls.
set_source_files_properties(net/websocket_session.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O1)

add_library(leveret_server STATIC
  config/cluster_parser.cpp
  config/options.cpp
  config/origins.cpp
  config/setting.cpp
  maintenance/check_config.cpp
  maintenance/repair.cpp
  maintenance/repair_logs.cpp
  maintenance/repair_messages.cpp
  maintenance/repaired_topology.cpp
  net/run_server.cpp)
target_link_libraries(leveret_server PUBLIC leveret_member PRIVATE Boost::url CLI11::CLI11 leveret_definitions)
# This runs only at the start and the end.
target_compile_options(leveret_server PRIVATE -O1)

add_executable(leveret main.cpp)
target_link_libraries(leveret PRIVATE leveret_server)
