add_executable(leveret-perf perf/last_values.cpp perf/link.cpp perf/main.cpp perf/publisher.cpp perf/run.cpp perf/stage.cpp)
target_link_libraries(leveret-perf PRIVATE leveret_protocol Boost::json Boost::url CLI11::CLI11)
