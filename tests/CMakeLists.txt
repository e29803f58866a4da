add_executable(leveret-tests
  common/base64_test.cpp
  common/utf8_test.cpp
  fuzz/fuzz_test.cpp
  model/last_value_model_test.cpp
  model/model_test.cpp
  model/mqtt_model_test.cpp
  model/resume_model_test.cpp
  model/stream_model_test.cpp
  protocol/codec_test.cpp
  server/access/login_test.cpp
  server/access/login_throttle_test.cpp
  server/access/permissions_test.cpp
  server/access/topic_permissions_test.cpp
  server/amqp/ack_timeout_test.cpp
  server/amqp/back_pressure_test.cpp
  server/amqp/body_room_test.cpp
  server/amqp/client_habits_test.cpp
  server/amqp/connection_test.cpp
  server/amqp/consuming_test.cpp
  server/amqp/direct_reply_test.cpp
  server/amqp/outbox_test.cpp
  server/amqp/publish_batch_test.cpp
  server/amqp/publishing_test.cpp
  server/amqp/rejection_test.cpp
  server/amqp/replicated_answers_test.cpp
  server/amqp/topology_test.cpp
  server/amqp/transactions_test.cpp
  server/broker/audit_trail_test.cpp
  server/broker/dead_letter_test.cpp
  server/broker/held_letters_test.cpp
  server/broker/jobs_test.cpp
  server/broker/route_cache_test.cpp
  server/broker/large_messages_test.cpp
  server/broker/operation_test.cpp
  server/broker/policies_test.cpp
  server/broker/quota_test.cpp
  server/broker/recovery_test.cpp
  server/broker/samples_test.cpp
  server/broker/slices_test.cpp
  server/broker/trace_test.cpp
  server/definitions/import_test.cpp
  server/definitions/stored_parameters_test.cpp
  server/exchanges/bundled_test.cpp
  server/exchanges/consistent_hash_test.cpp
  server/exchanges/custom_type_test.cpp
  server/exchanges/delayed_test.cpp
  server/exchanges/last_value/forgetting_test.cpp
  server/exchanges/last_value/history_test.cpp
  server/exchanges/last_value/merge_test.cpp
  server/exchanges/last_value/passing_test.cpp
  server/exchanges/last_value/policy_test.cpp
  server/exchanges/last_value/replay_test.cpp
  server/exchanges/last_value/reply_test.cpp
  server/exchanges/last_value/resume_test.cpp
  server/exchanges/last_value/revisions_test.cpp
  server/exchanges/last_value/snapshot_test.cpp
  server/exchanges/last_value/subscribers_test.cpp
  server/exchanges/many_keys_test.cpp
  server/exchanges/routing_test.cpp
  server/mqtt/sessions_test.cpp
  server/mqtt/topics_test.cpp
  server/queues/backoff_test.cpp
  server/queues/conflation_test.cpp
  server/queues/consumer_order_test.cpp
  server/queues/expiry_test.cpp
  server/queues/job_kinds_test.cpp
  server/queues/length_limit_test.cpp
  server/queues/packing_test.cpp
  server/queues/paging_test.cpp
  server/queues/peek_test.cpp
  server/queues/priority_test.cpp
  server/queues/quorum_test.cpp
  server/queues/stream_test.cpp
  storage/data_directory_test.cpp
  storage/journal_format_test.cpp
  storage/store_test.cpp)
target_link_libraries(leveret-tests PRIVATE leveret_fuzz_targets GTest::gmock GTest::gtest_main rapidcheck)
set_target_properties(leveret-tests PROPERTIES UNITY_BUILD_BATCH_SIZE 26)
# Optimising the tests' own code would take far longer than running it.
target_compile_options(leveret-tests PRIVATE -O0)

add_library(leveret_test_support STATIC
  support/mqtt_client.cpp support/tables.cpp support/test_broker.cpp support/test_client.cpp)
target_link_libraries(leveret_test_support PUBLIC leveret_amqp leveret_definitions leveret_mqtt)

add_executable(leveret-faulty faults/faulty_disk.cpp faults/main.cpp)
target_link_libraries(leveret-faulty PRIVATE leveret_server RocksDB::rocksdb-shared)

add_library(leveret_fuzz_targets STATIC fuzz/connection.cpp fuzz/decoders.cpp fuzz/mqtt.cpp)
target_link_libraries(leveret_fuzz_targets PUBLIC leveret_test_support)
if(LEVERET_FUZZ)
  foreach(target frames table connection mqtt_packets mqtt_connection)
    add_executable(fuzz-${target} fuzz/entry.cpp)
    target_compile_definitions(fuzz-${target} PRIVATE LEVERET_FUZZ_TARGET=${target})
    target_link_libraries(fuzz-${target} PRIVATE leveret_fuzz_targets -fsanitize=fuzzer)
  endforeach()
endif()

include(GoogleTest)
gtest_discover_tests(leveret-tests DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 300)

add_library(leveret_released_interface OBJECT server/exchanges/released_interface.cpp)
target_link_libraries(leveret_released_interface PRIVATE leveret_core)

# These use real sockets and threads.
add_executable(leveret-server-tests server/net/server_test.cpp support/socket_clients.cpp)
target_link_libraries(leveret-server-tests PRIVATE leveret_server GTest::gmock GTest::gtest_main)
target_compile_options(leveret-server-tests PRIVATE -O0)
gtest_discover_tests(leveret-server-tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)

# AddressSanitizer has a malloc of its own.
if(NOT LEVERET_SANITIZE)
  add_executable(leveret-allocation-tests allocations/allocations_test.cpp)
  target_link_libraries(leveret-allocation-tests PRIVATE leveret_test_support GTest::gmock GTest::gtest_main)
  target_compile_options(leveret-allocation-tests PRIVATE -O0)
  gtest_discover_tests(leveret-allocation-tests DISCOVERY_MODE PRE_TEST)
endif()

add_subdirectory(simulation)
