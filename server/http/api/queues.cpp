#include "server/broker/topology_events.h"
#include "server/http/api/definition_json.h"
#include "server/http/api/handlers.h"
#include "server/http/json_text.h"
#include "server/http/listing.h"
#include "server/http/queue_problems.h"
#include "server/http/samples.h"
#include "server/http/totals.h"

namespace leveret::http {
namespace {

Queue& queue_in_path(const Call& call) {
  return static_cast<Queue&>(found(find_destination(&call.host(), Destination::Kind::queue, call.target["queue"])));
}

// Returns the settings that the queue's arguments and policy give together.
json::object effective_settings_json(const QueueSettings& settings) {
  json::object object;
  if (settings.message_ttl != Milliseconds::max()) object["message_ttl"] = settings.message_ttl.count();
  if (settings.max_length != QueueSettings::unlimited) object["max_length"] = settings.max_length;
  if (settings.delivery_limit != QueueSettings::unlimited) object["delivery_limit"] = settings.delivery_limit;
  if (settings.retention.max_age != Milliseconds::max()) object["max_age_ms"] = settings.retention.max_age.count();
  if (settings.retention.max_bytes != Retention::unlimited) object["max_length_bytes"] = settings.retention.max_bytes;
  if (const auto& target = settings.dead_letter) {
    object["dead_letter_exchange"] = target->exchange;
    if (target->routing_key) object["dead_letter_routing_key"] = *target->routing_key;
  }
  return object;
}

json::object queue_json(const Call& call, Queue& queue, const SampleQuery& samples) {
  const Policy* policy = host_of(queue).policies().for_queue(queue.definition());
  const Policy* operators = host_of(queue).policies(Policy::Kind::operators).for_queue(queue.definition());
  QueueCounts counts;
  counts.add(queue, call.now());
  json::object object = definition_json(queue);
  object.insert({{"type", queue.definition().type},
                 {"node", call.node.name},
                 {"exclusive", queue.definition().exclusive},
                 {"state", queue.consumers().are_paused() ? "paused" : "running"},
                 {"consumers", counts.consumers},
                 {"policy", policy != nullptr ? json::value(policy->name) : json::value()},
                 {"operator_policy", operators != nullptr ? json::value(operators->name) : json::value()},
                 {"effective_policy_definition", to_json(merged_definition(policy, operators).view())},
                 {"oldest_message_at", to_json(counts.oldest_arrival)},
                 {"effective_settings", effective_settings_json(queue.settings())},
                 {"message_bytes", counts.bytes()},
                 {"message_bytes_ready", counts.ready_bytes},
                 {"message_bytes_unacknowledged", counts.unacknowledged_bytes},
                 {"message_stats", message_stats(queue.statistics().traffic.read(call.now()), true)}});
  counts.add_to(object);
  const std::array id{queue.id()};
  samples.add_lengths(object, id);
  samples.add_traffic(object["message_stats"].get_object(), id);
  json::array& problems = object["problems"].emplace_array();
  for (const QueueProblem& problem : queue_problems) {
    if (problem.is_found_in(call, queue)) problems.emplace_back(problem.name);
  }
  if (const Stream* stream = queue.stream()) {
    const MessageLog& log = stream->log();
    object.insert(
        {{"first_offset", log.begin()}, {"next_offset", log.synced_end()}, {"stored_bytes", log.stored_bytes()}});
  }
  return object;
}

// Reads the fields by which queues are most often sorted, at a small part of the cost of queue_json().
json::value queue_field(const Call& call, Queue& queue, std::string_view field) {
  const Traffic& traffic = queue.statistics().traffic;
  if (field == "name") return json::string(queue.name());
  if (field == "messages_ready") return queue.ready_count();
  if (field == "messages_unacknowledged") return queue.statistics().unacknowledged;
  if (field == "messages_delayed") return queue.retry_count();
  if (field == "consumers") return queue.consumers().count();
  if (field == "oldest_message_at") return to_json(queue.backlog().oldest_arrival());
  if (field == "message_stats.publish_details.rate")
    return rounded(traffic.meter(Traffic::publish).read(call.now()).rate);
  if (field == "message_stats.deliver_get_details.rate") return rounded(all_deliveries(traffic.read(call.now())).rate);
  return nullptr;
}

// With `details`, a purge or a deletion says what it has met.
void report_contents(Call& call, Queue& queue) {
  if (!call.wants_details()) return;
  call.reply(json::object({{"deleted", queue.purgeable_count()},
                           {"unacknowledged", queue.statistics().unacknowledged},
                           {"consumers", queue.consumers().count()}}));
}

void set_queue_paused(const Call& call, bool paused) {
  Queue& queue = call.queue_for(Right::configure);
  queue.set_paused(paused);
  events::queue_action(queue, paused ? "paused" : "resumed", queue.undelivered_count());
  call.broker().catalog().add(host_of(queue), queue);
}

}  // namespace

Task list_queues(Call& call) {
  Listing listing(call);
  const SampleQuery samples(call);
  const QueueProblem* problem = problem_in_query(call);
  co_await each_queue(call, call.host_names(), [&](Queue& queue) {
    const auto& target = queue.settings().dead_letter;
    if (!query_allows(call, "type", queue.definition().type) ||
        !query_allows(call, "dead_letter_exchange", target ? std::optional(target->exchange) : std::nullopt) ||
        (problem != nullptr && !problem->is_found_in(call, queue)))
      return listing.count_unshown(false);
    listing.add(
        queue.name(), [&] { return queue_json(call, queue, samples); },
        [&](std::string_view field) { return queue_field(call, queue, field); });
  });
  co_await listing.finish();
}

void show_queue(Call& call) {
  Queue& queue = queue_in_path(call);
  json::object object = queue_json(call, queue, SampleQuery(call));
  if (call.wants_details()) object["rights"] = rights_json(call, host_of(queue), queue.name());
  object.insert({{"exclusive_consumer_tag", nullptr}, {"single_active_consumer_tag", nullptr}});
  json::array consumers;
  for (const Consumer& consumer : queue.consumers().all()) {
    consumers.emplace_back(consumer_json(call, consumer));
    if (consumer.is_exclusive()) object["exclusive_consumer_tag"] = consumer.details().tag;
    if (queue.settings().single_active_consumer && queue.consumers().is_active(consumer))
      object["single_active_consumer_tag"] = consumer.details().tag;
  }
  object["consumer_details"] = std::move(consumers);
  reply_with_columns(call, std::move(object));
}

void put_queue(Call& call) {
  const HostAccess access = call.access();
  JsonEntry fields = call.fields();
  const bool existed = access.look_up_queue(call.target["queue"]) != nullptr;
  Queue* queue = nullptr;
  require(access.declare_queue({call.target["queue"], fields.flag("durable", false), fields.flag("auto_delete", false),
                                fields.settings("arguments")},
                               queue));
  queue->mark_used();
  call.answer_put(existed);
}

void delete_queue(Call& call) {
  report_contents(call, queue_in_path(call));
  require(
      call.access().delete_queue(call.target["queue"], call.target.flag("if-unused"), call.target.flag("if-empty")));
}

void purge_queue(Call& call) {
  queue_in_path(call);
  Queue& queue = call.queue_for(Right::read);
  require(queue.check_not_stream("queue.purge"));
  events::queue_action(queue, "purged", queue.purgeable_count());
  report_contents(call, queue);
  queue.purge();
}

void pause_queue(Call& call) { set_queue_paused(call, true); }

void resume_queue(Call& call) { set_queue_paused(call, false); }

}  // namespace leveret::http
