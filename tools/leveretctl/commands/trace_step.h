#pragma once

#include <fmt/format.h>
#include <string>
#include <vector>

#include "common/utf8.h"
#include "tools/leveretctl/commands/payload_column.h"
#include "tools/leveretctl/delivery.h"

namespace leveret::ctl {

// One thing that happened to a message, read from a copy that the trace exchange got.
class TraceStep {
 public:
  explicit TraceStep(const Delivery& copy)
      : copy_(copy), name_(copy.routing_key.substr(0, copy.routing_key.find('.'))) {}

  // The keys that the message has, and those that it had before it was dead-lettered.
  [[nodiscard]] std::vector<std::string> all_keys() const {
    std::vector<std::string> keys = texts_in(copy_.header("routing_keys"));
    const json::value properties = copy_.header("properties");
    json::error_code absent;
    const json::value* deaths = properties.find_pointer("/headers/x-death", absent);
    if (deaths == nullptr || !deaths->is_array()) return keys;
    for (const json::value& death : deaths->get_array()) {
      if (const json::value* earlier = death.find_pointer("/routing-keys", absent))
        std::ranges::move(texts_in(*earlier), std::back_inserter(keys));
    }
    return keys;
  }

  [[nodiscard]] json::object to_json() const {
    json::object message = copy_.to_json();
    json::object step{{"step", as_utf8(name_)}};
    if (is_at_queue()) step["queue"] = as_utf8(place());
    if (const json::value headers = copy_.property("headers"); headers.is_object())
      step.insert(headers.get_object().begin(), headers.get_object().end());
    step.insert({{"payload", message["payload"]}, {"payload_encoding", message["payload_encoding"]}});
    return step;
  }

  [[nodiscard]] std::string to_line() const {
    const std::string_view body = copy_.body;
    return printable(fmt::format("{:<11}  {}  {}  | {}{}", name_,
                                 fmt::join(texts_in(copy_.header("routing_keys")), ","), description(),
                                 body.substr(0, shown_payload_bytes), body.size() > shown_payload_bytes ? "..." : ""));
  }

 private:
  [[nodiscard]] static std::vector<std::string> texts_in(const json::value& list) {
    std::vector<std::string> texts;
    if (list.is_array()) std::ranges::transform(list.get_array(), std::back_inserter(texts), plain_text);
    return texts;
  }
  [[nodiscard]] static std::string exchange_named(const std::string& name) {
    return name.empty() ? "the default exchange" : fmt::format("exchange '{}'", name);
  }

  [[nodiscard]] std::string text(std::string_view header) const { return plain_text(copy_.header(header)); }
  [[nodiscard]] bool is_at_queue() const { return name_ == "deliver" || name_ == "drop" || name_ == "dead-letter"; }
  [[nodiscard]] std::string place() const {
    return copy_.routing_key.substr(std::min(name_.size() + 1, copy_.routing_key.size()));
  }

  // RabbitMQ gives the queues and no outcome.
  [[nodiscard]] std::string routing() const {
    const std::vector<std::string> queues = texts_in(copy_.header("routed_queues"));
    const std::string reached = queues.empty() ? "no queue" : fmt::format("'{}'", fmt::join(queues, "', '"));
    if (text("outcome") == "refused")
      return fmt::format("refused: {}{}", text("reason"), queues.empty() ? "" : "; routed to " + reached);
    return queues.empty() && !text("outcome").empty() ? text("outcome") : "routed to " + reached;
  }

  [[nodiscard]] std::string description() const {
    if (name_ == "publish")
      return fmt::format("by '{}' to {}, {}", text("user"), exchange_named(text("exchange_name")), routing());
    if (name_ == "release") return fmt::format("from {}, {}", exchange_named(text("exchange_name")), routing());
    if (name_ == "deliver") {
      const bool is_again = copy_.header("redelivered") == 1 || copy_.header("redelivered") == true;
      return fmt::format("from queue '{}' to '{}'{}", place(), text("user"), is_again ? ", again" : "");
    }
    if (name_ == "drop") return fmt::format("from queue '{}' ({})", place(), text("reason"));
    if (name_ == "dead-letter") {
      return fmt::format("from queue '{}' ({}) to {}, {}", place(), text("reason"),
                         exchange_named(text("dead_letter_exchange")), routing());
    }
    return fmt::format("at '{}'", place());
  }

  const Delivery& copy_;
  std::string name_;
};

}  // namespace leveret::ctl
