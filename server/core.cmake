add_library(leveret_core STATIC
  access/host_access.cpp
  access/password.cpp
  broker/argument_reader.cpp
  broker/broker.cpp
  broker/catalog.cpp
  broker/dead_letter.cpp
  broker/definitions.cpp
  broker/delayed_messages.cpp
  broker/exchange.cpp
  broker/followups.cpp
  broker/generated_name.cpp
  broker/large_messages.cpp
  broker/log.cpp
  broker/message.cpp
  broker/message_map.cpp
  broker/pattern.cpp
  broker/policies.cpp
  broker/publish_gate.cpp
  broker/published_properties.cpp
  broker/router.cpp
  broker/virtual_host.cpp
  exchanges/built_in.cpp
  exchanges/consistent_hash.cpp
  exchanges/delayed.cpp
  exchanges/headers.cpp
  exchanges/last_value/exchange.cpp
  exchanges/last_value/merge_patch.cpp
  exchanges/last_value/messages.cpp
  exchanges/last_value/settings.cpp
  exchanges/last_value/snapshot.cpp
  exchanges/topic.cpp
  queues/backoff.cpp
  queues/conflating_list.cpp
  queues/held_letters.cpp
  queues/message_list.cpp
  queues/message_list_expiry.cpp
  queues/message_list_peeking.cpp
  queues/pager.cpp
  queues/queue.cpp
  queues/queue_settings.cpp
  queues/unique_keys.cpp
  queues/waiting_retries.cpp)
target_link_libraries(leveret_core PUBLIC leveret_protocol leveret_storage PRIVATE Boost::json OpenSSL::Crypto spdlog::spdlog)
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)
target_link_libraries(leveret_core PRIVATE ${PCRE2_LIBRARY})
