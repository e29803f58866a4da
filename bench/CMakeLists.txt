find_package(CURL REQUIRED)

add_executable(leveret-perf
  perf/amqp_driver.cpp
  perf/floors.cpp
  perf/last_values.cpp
  perf/link.cpp
  perf/main.cpp
  perf/message_template.cpp
  perf/mqtt_driver.cpp
  perf/mqtt_link.cpp
  perf/mqtt_retained.cpp
  perf/nats_bucket.cpp
  perf/nats_driver.cpp
  perf/nats_link.cpp
  perf/poller.cpp
  perf/probe.cpp
  perf/publisher.cpp
  perf/relay_driver.cpp
  perf/report.cpp
  perf/resp_link.cpp
  perf/rounds.cpp
  perf/run.cpp
  perf/snapshot.cpp
  perf/stage.cpp
  perf/stream_reader.cpp
  perf/streams.cpp
  perf/traffic.cpp
  perf/transport.cpp
  perf/valkey_driver.cpp
  perf/workload.cpp
  scaling/backlogs.cpp
  scaling/caches.cpp
  scaling/client.cpp
  scaling/management.cpp
  scaling/routing.cpp
  scaling/scaling.cpp
  scaling/settling.cpp
  scaling/stall_probe.cpp
  scaling/topology.cpp
  scaling/trial.cpp
  scenarios/api.cpp
  scenarios/fairness.cpp
  scenarios/idle_clients.cpp
  scenarios/isolation.cpp
  scenarios/memory.cpp
  scenarios/own_broker.cpp
  scenarios/replay.cpp)
target_link_libraries(leveret-perf PRIVATE
  leveret_protocol Boost::json Boost::url CLI11::CLI11 CURL::libcurl OpenSSL::SSL Threads::Threads)

add_executable(leveret-bench micro/codec.cpp micro/commits.cpp micro/exchanges.cpp)
target_link_libraries(leveret-bench PRIVATE leveret_core benchmark::benchmark_main)
