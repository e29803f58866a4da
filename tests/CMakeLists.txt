add_executable(leveret-tests
  protocol/codec_test.cpp
  server/amqp/connection_test.cpp
  server/amqp/consuming_test.cpp
  server/amqp/publishing_test.cpp
  server/amqp/topology_test.cpp
  server/broker/dead_letter_test.cpp
  server/broker/recovery_test.cpp
  server/exchanges/custom_type_test.cpp
  server/exchanges/last_value_test.cpp
  server/exchanges/routing_test.cpp
  server/queues/expiry_test.cpp
  server/queues/length_limit_test.cpp
  storage/data_directory_test.cpp
  storage/store_test.cpp)
target_link_libraries(leveret-tests PRIVATE leveret_test_support GTest::gmock GTest::gtest_main rapidcheck)
set_target_properties(leveret-tests PROPERTIES UNITY_BUILD_BATCH_SIZE 8)
# Optimising the tests' own code would take far longer than running it.
target_compile_options(leveret-tests PRIVATE -O0)

add_library(leveret_test_support STATIC support/tables.cpp support/test_broker.cpp support/test_client.cpp)
target_link_libraries(leveret_test_support PUBLIC leveret_amqp)

include(GoogleTest)
gtest_discover_tests(leveret-tests DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 300)
