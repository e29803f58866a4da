#include "server/broker/explain.h"

#include <boost/unordered/unordered_flat_set.hpp>

#include "server/broker/virtual_host.h"
#include "server/message/annotations.h"

namespace leveret {
namespace {

class Explainer {
 public:
  Explainer(Exchange& start, const Message& message)
      : host_(start.host()), message_(message), keys_(annotation::all_keys(message)) {
    if (const auto error = host_.quota().check_bytes(start, message)) limit_ = error->cause();
    reach(start, {});
  }

  Explanation finish() && {
    visit_all();
    using enum Explanation::Outcome;
    // A publish meets the limits before any queue.
    if (!limit_.empty()) return conclude(refused, limit_);
    if (!full_queue_.empty()) return conclude(refused, full_queue_);
    if (is_routed_at_once_) return conclude(routed, "");
    if (!keeping_.empty()) return conclude(kept, keeping_);
    return conclude(unroutable,
                    dead_end_.empty() ? "its bindings lead only to exchanges that it has been through" : dead_end_);
  }

 private:
  Explanation conclude(Explanation::Outcome outcome, std::string reason) {
    result_.outcome = outcome;
    result_.reason = std::move(reason);
    return std::move(result_);
  }

  // What the message would reach at once comes first, and then what it would reach after a delay.
  void visit_all() {
    std::vector<std::size_t> delaying;
    std::size_t next = 0;
    for (; next < result_.hops.size(); ++next) {
      if (result_.hops[next].exchange->type().delays(message_)) {
        delaying.push_back(next);
      } else {
        visit(next);
      }
    }
    is_routed_at_once_ = !result_.queues.empty();
    is_delayed_ = true;
    for (const std::size_t position : delaying) visit(position);
    for (; next < result_.hops.size(); ++next) visit(next);
  }

  void reach(Destination& destination, Explanation::Way way) {
    if (!seen_.insert(&destination).second) return;
    if (destination.kind() == Destination::Kind::exchange)
      return result_.hops.push_back({std::move(way), static_cast<Exchange*>(&destination)});
    const auto& queue = static_cast<const Queue&>(destination);
    if (queue.refuses(message_)) {
      way.note = "it is full, and would refuse the message";
      note_refusal(full_queue_, fmt::format("queue '{}' is full", queue.name()));
    } else if (const auto loss = queue.would_lose(message_)) {
      way.note = fmt::format("it {}", *loss);
    }
    result_.queues.push_back({std::move(way), &queue});
  }

  // The publisher hears only of one refusal, and of none that comes after a delay.
  void note_refusal(std::string& first, std::string_view cause) const {
    if (!is_delayed_ && first.empty()) first = cause;
  }

  // Takes a position, because the list of hops grows meanwhile.
  void visit(std::size_t position) {
    Exchange& exchange = *result_.hops[position].exchange;
    if (const auto error = host_.quota().check_keys(exchange, message_, keys_)) {
      result_.hops[position].note = error->cause();
      note_refusal(limit_, error->cause());
      return;
    }
    std::string note = note_keeping(exchange);
    const std::size_t matched = exchange.is_default() ? follow_names(exchange) : follow_bindings(exchange);
    if (matched == 0) {
      const std::string why = why_unmatched(exchange);
      if (note.empty()) note = why;
      if (!follow_alternate(exchange, note))
        dead_end_ = fmt::format("in exchange '{}', {}", exchange.is_default() ? "amq.default" : exchange.name(), note);
    }
    result_.hops[position].matched = matched;
    result_.hops[position].note = std::move(note);
  }

  [[nodiscard]] std::string note_keeping(const Exchange& exchange) {
    const char* action = nullptr;
    if (exchange.type().delays(message_)) {
      action = "would delay it, and then use the bindings that it has by then";
    } else if (exchange.keeps_values() && !exchange.type().only_routes(message_)) {
      action = exchange.type().only_removes(message_) ? "would delete the key" : "would keep it as the key's value";
    } else {
      return {};
    }
    keeping_ = fmt::format("exchange '{}' {}", exchange.name(), action);
    return fmt::format("it {}", action);
  }

  std::size_t follow_names(const Exchange& exchange) {
    std::size_t matched = 0;
    for (const std::string_view key : keys_) {
      Queue* queue = host_.find_queue(key);
      if (queue == nullptr) continue;
      ++matched;
      reach(*queue, {&exchange, queue->name()});
    }
    return matched;
  }

  std::size_t follow_bindings(const Exchange& exchange) {
    const bool ignores_keys = dynamic_cast<const KeylessExchangeType*>(&exchange.type()) != nullptr;
    Matches matches;
    for (const std::string_view key : keys_) {
      exchange.type().route(key, message_, matches);
      if (ignores_keys || matches.size() > Arrival::most_matches) break;
    }
    std::ranges::sort(matches, {}, &Binding::serial);
    matches.erase(std::ranges::unique(matches).begin(), matches.end());
    for (const Binding* binding : matches) reach(binding->destination, {&exchange, binding->key});
    return matches.size();
  }

  bool follow_alternate(const Exchange& exchange, std::string& note) {
    const std::optional<std::string>& name = exchange.alternate();
    if (!name) return false;
    Exchange* alternate = host_.find_exchange(*name);
    if (alternate == nullptr) {
      note += fmt::format(", and its alternate exchange '{}' does not exist", *name);
      return false;
    }
    reach(*alternate, {&exchange});
    return true;
  }

  [[nodiscard]] std::string why_unmatched(const Exchange& exchange) const {
    if (exchange.is_default()) return fmt::format("no queue is named '{}'", message_.routing_key());
    return exchange.has_bindings() ? "no binding matches" : "there is no binding";
  }

  VirtualHost& host_;
  const Message& message_;
  std::vector<std::string_view> keys_;
  boost::unordered_flat_set<const Destination*> seen_;
  Explanation result_;
  bool is_delayed_ = false;  // Whether what is being visited would get the message only later.
  bool is_routed_at_once_ = false;
  std::string limit_;
  std::string full_queue_;
  std::string keeping_;
  std::string dead_end_;
};

}  // namespace

Explanation explain(Exchange& start, const Message& message) { return Explainer(start, message).finish(); }

}  // namespace leveret
