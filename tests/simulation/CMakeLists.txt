add_executable(leveret-simulation
  checker.cpp
  main.cpp
  program.cpp
  simulated_disk.cpp
  simulated_etcd.cpp
  simulated_network.cpp
  simulation.cpp
  toy_broker.cpp)
target_link_libraries(leveret-simulation PRIVATE leveret_cluster leveret_storage)
target_compile_options(leveret-simulation PRIVATE -O1)

add_test(NAME Simulation.ClusterKeepsItsPromises COMMAND leveret-simulation --seeds 100)
set_tests_properties(Simulation.ClusterKeepsItsPromises PROPERTIES TIMEOUT 300)
