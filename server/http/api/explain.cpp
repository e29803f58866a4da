#include "server/broker/explain.h"

#include "server/clients/published_properties.h"
#include "server/http/api/handlers.h"
#include "server/http/api/publishing.h"
#include "server/http/json_text.h"
#include "server/message/annotations.h"

namespace leveret::http {
namespace {

// A longer answer would keep the broker's clients waiting while it is written.
constexpr std::size_t most_explained = 1000;

json::object way_json(const Explanation::Way& way) {
  return {{"from", way.from != nullptr ? json::value(way.from->name()) : json::value()},
          {"binding_key", way.binding_key ? json::value(*way.binding_key) : json::value()},
          {"note", text_or_null(way.note)}};
}

json::object hop_json(const Explanation::Hop& hop) {
  const char* via = hop.binding_key ? "binding" : "alternate-exchange";
  json::object object{
      {"exchange", hop.exchange->name()},
      {"type", hop.exchange->definition().type},
      {"via", hop.from == nullptr ? "publish" : via},
      {"bindings", hop.exchange->is_default() ? hop.exchange->host().quota().queues : hop.exchange->binding_count()},
      {"matched", hop.matched}};
  const json::object way = way_json(hop);
  object.insert(way.begin(), way.end());
  return object;
}

json::object target_json(const Explanation::Target& target) {
  json::object object = way_json(target);
  object["name"] = target.queue->name();
  return object;
}

template <typename T>
json::array first_of(const std::vector<T>& items, json::object (*render)(const T&)) {
  json::array shown;
  for (const T& item : std::span(items).first(std::min(items.size(), most_explained))) shown.emplace_back(render(item));
  return shown;
}

// The caller may be an operator who only looks, so what the caller may not do is a note and not the outcome.
void note_callers_rights(const HostAccess& access, const Message& message, Explanation& explanation) {
  for (Explanation::Hop& hop : explanation.hops) {
    const bool is_first = hop.from == nullptr;
    Exchange* exchange = nullptr;
    protocol::MaybeError error =
        is_first ? access.find_exchange_to_publish(hop.exchange->name(), exchange) : std::nullopt;
    if (!error && (is_first || hop.exchange->keeps_values()))
      error = access.authorize_writes(*hop.exchange, annotation::all_keys(message));
    if (error) hop.note += fmt::format("{}you could not publish it: {}", hop.note.empty() ? "" : "; ", error->cause());
  }
}

}  // namespace

void explain_message(Call& call) {
  call.changes_nothing = true;
  const HostAccess access = call.access();
  Exchange* exchange = nullptr;
  require(access.find_exchange(call.exchange_name(), exchange));
  const std::string key = call.fields().name("routing_key");
  const protocol::Buffer encoded = properties_in_body(call);
  PublishedProperties properties;
  require(properties.read(encoded.view(), access, nullptr));
  const MessagePtr message = Message::create(properties.envelope(exchange->name(), key), properties.traits(), "");

  Explanation explanation = explain(*exchange, *message);
  note_callers_rights(access, *message, explanation);
  constexpr std::array outcomes{"routed", "kept", "unroutable", "refused"};
  call.reply(json::object{{"routed", explanation.outcome == Explanation::Outcome::routed},
                          {"outcome", outcomes.at(static_cast<std::size_t>(explanation.outcome))},
                          {"reason", text_or_null(explanation.reason)},
                          {"hop_count", explanation.hops.size()},
                          {"queue_count", explanation.queues.size()},
                          {"hops", first_of(explanation.hops, hop_json)},
                          {"queues", first_of(explanation.queues, target_json)}});
}

}  // namespace leveret::http
