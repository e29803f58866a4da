#include "server/http/api/handlers.h"
#include "server/http/listing.h"
#include "server/http/walks.h"

namespace leveret::http {
namespace {

struct DeprecatedFeature {
  const char* name;
  const char* description;
  bool is_used = false;
};

// Lists what RabbitMQ has deprecated and Leveret goes on permitting, for a site that must be able to run on either.
Task list_deprecated(Call& call, bool only_used) {
  DeprecatedFeature global_qos{"global_qos", "A prefetch count that a channel's consumers share"};
  DeprecatedFeature locator{"queue_master_locator", "The x-queue-master-locator argument, which has no effect here"};
  DeprecatedFeature transient{"transient_nonexcl_queues", "Queues that are neither durable nor exclusive"};
  co_await each_queue(call, call.watched_host_names(), [&](const Queue& queue) {
    transient.is_used |= !queue.definition().durable && !queue.definition().exclusive;
    locator.is_used |= queue.definition().arguments.view().find("x-queue-master-locator").has_value();
  });
  co_await each_channel(call, [&](const ClientConnection& connection, const ChannelDetails& channel) {
    if (call.is_monitor() || connection.client().user == call.user)
      global_qos.is_used |= channel.global_prefetch_count != 0;
  });
  Listing listing(call);
  for (const DeprecatedFeature* feature : {&global_qos, &locator, &transient}) {
    if (only_used && !feature->is_used) continue;
    listing.add(feature->name, [&] {
      return json::object{{"name", feature->name}, {"desc", feature->description},
                          {"state", "permitted"},  {"deprecation_phase", "permitted_by_default"},
                          {"doc_url", ""},         {"provided_by", "leveret"}};
    });
  }
  co_await listing.finish();
}

}  // namespace

// Lists only the RabbitMQ feature flags whose absence a client could notice.
Task list_feature_flags(Call& call) {
  struct Flag {
    const char* name;
    const char* description;
  };
  static constexpr std::array<Flag, 6> flags{{
      {"drop_unroutable_metric", "Unroutable messages are counted"},
      {"empty_basic_get_metric", "Gets from empty queues are counted"},
      {"implicit_default_bindings", "The default exchange leads to every queue"},
      {"quorum_queue", "Quorum queues, whose every message is synced"},
      {"stream_queue", "Streams, whose messages stay when they are read"},
      {"virtual_host_metadata", "Virtual hosts have descriptions and tags"},
  }};
  Listing listing(call);
  for (const Flag& flag : flags) {
    listing.add(flag.name, [&] {
      return json::object{{"name", flag.name},  {"desc", flag.description},
                          {"state", "enabled"}, {"stability", "required"},
                          {"doc_url", ""},      {"provided_by", "leveret"}};
    });
  }
  co_await listing.finish();
}

Task list_deprecated_features(Call& call) { return list_deprecated(call, false); }

Task list_used_deprecated_features(Call& call) { return list_deprecated(call, true); }

}  // namespace leveret::http
