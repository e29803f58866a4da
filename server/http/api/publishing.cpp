#include "server/http/api/publishing.h"

#include "common/base64.h"
#include "server/broker/topology_events.h"
#include "server/clients/published_properties.h"
#include "server/clients/publisher.h"
#include "server/http/api/handlers.h"
#include "server/http/api/message_json.h"
#include "server/http/exchange_kinds.h"

namespace leveret::http {
namespace {

constexpr std::size_t most_property_bytes = 128U << 10U;

// Requests from this size are decoded on the helper thread.
constexpr std::size_t large_request_bytes = 256U << 10U;

// Does not touch the broker's changing state, so it may run on the helper thread.
std::string payload_in_body(Call& call) {
  JsonEntry fields = call.fields();
  const std::string encoding = fields.text("payload_encoding", "string");
  if (encoding != "string" && encoding != "base64") fields.fail("payload_encoding", "expected string or base64");
  std::optional payload = encoding == "string" ? fields.text("payload") : from_base64(fields.text("payload"));
  if (!payload) fields.fail("payload", "not base64");
  if (const std::size_t limit = call.broker().limits().max_message_bytes; payload->size() > limit) {
    throw bad_request("message size {} is larger than configured max size {}", payload->size(), limit);
  }
  call.document().erase("payload");
  std::string().swap(call.body);
  return std::move(*payload);
}

// Adds whether any exchange kept the message and, if it was published to a cache, the revision that its key has now.
void add_kept_fields(json::object& answer, Exchange& exchange, const Message& message, PublishResult result) {
  const bool is_kept = result.kept && !exchange.type().only_routes(message);
  answer["kept"] = is_kept;
  if (!is_kept || !is_cache(exchange)) return;
  const KeptMessage* entry = exchange.kept_messages().find(message.routing_key());
  answer["revision"] = entry != nullptr ? entry->revision() : 0;
}

}  // namespace

protocol::Buffer properties_in_body(Call& call) {
  JsonEntry fields = call.fields();
  const bool is_raw = fields.find("raw_properties") != nullptr;
  protocol::Buffer encoded = is_raw ? read_raw_properties(fields) : read_properties(fields.entry("properties"));
  if (encoded.size() > most_property_bytes) fields.fail("properties", "larger than the limit of 128 KiB");
  if (!MessageTraits::of(protocol::Properties::of(encoded.view())))
    fields.fail("properties.expiration", "expected a whole number of milliseconds");
  return encoded;
}

boost::asio::awaitable<MessagePtr> message_in_body(Call& call, std::optional<std::string> routing_key) {
  const bool is_large = call.body.size() >= large_request_bytes;
  std::string payload;
  protocol::Buffer encoded;
  const std::function<void()> decode = [&] {
    payload = payload_in_body(call);
    encoded = properties_in_body(call);
  };
  co_await call.run_on_helper_if(is_large, decode);

  const std::string exchange = call.exchange_name();
  const std::string key = routing_key ? *routing_key : call.fields().name("routing_key");
  PublishedProperties properties;
  require(properties.read(encoded.view(), call.access(), nullptr));
  MessagePtr message;
  const std::function<void()> build = [&] {
    message = Message::create(properties.envelope(exchange, key), properties.traits(), std::exchange(payload, {}));
  };
  co_await call.run_on_helper_if(is_large, build);
  co_return message;
}

PublishResult publish_in_path(Call& call, const MessagePtr& message) {
  Exchange* exchange = nullptr;
  const HostAccess access = call.access();
  require(access.find_exchange_to_publish(call.exchange_name(), exchange));
  VirtualHost& host = exchange->host();
  const std::uint64_t updates_before = exchange->type().update_counts().applied;
  const PublishResult result = publish_to(*exchange, message, {&access, &call.peer});
  if (exchange->type().update_counts().applied != updates_before) {
    for (const std::string_view key : annotation::all_keys(*message))
      events::value_changed(*exchange, key, exchange->type().only_removes(*message) ? "deleted" : "set");
  }
  host.traffic().add(Traffic::publish, call.now());
  if (result.invalid) require(host.router().error());
  if (!result.is_taken() && !result.refused) host.traffic().add(Traffic::return_unroutable, call.now());
  return result;
}

Task publish_message(Call& call) {
  Exchange* exchange = nullptr;
  require(call.access().find_exchange_to_publish(call.exchange_name(), exchange));
  const MessagePtr message = co_await message_in_body(call, std::nullopt);
  co_await call.await_room();
  // RabbitMQ refuses a key with this status.
  if (const auto error =
          call.access().authorize_writes(call.exchange_for(Right::write), annotation::all_keys(*message)))
    throw bad_request("{}", error->text);
  Exchange& first = call.exchange_for(Right::write);
  const std::uint64_t delayed_before = is_delaying(first) ? first.delayed_messages().count() : 0;
  const PublishResult result = publish_in_path(call, message);
  if (result.refused) throw bad_request("the message was refused: a queue is full, or a condition did not hold");
  const bool routed = result.routed;
  json::object answer{{"routed", routed}};
  if (call.wants_details()) add_kept_fields(answer, first, *message, result);
  if (call.wants_details() && is_delaying(first)) answer["delayed"] = first.delayed_messages().count() > delayed_before;
  call.reply(answer);
}

}  // namespace leveret::http
