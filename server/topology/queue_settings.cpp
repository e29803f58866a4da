#include "server/topology/queue_settings.h"

#include <array>
#include <fmt/core.h>
#include <string>

#include "server/topology/argument_reader.h"

namespace leveret {
namespace {

constexpr std::uint64_t quorum_delivery_limit = 20;

std::optional<Overflow> read_overflow(ArgumentReader& layer) {
  const auto overflow = layer.name("overflow");
  if (overflow == "drop-head") return Overflow::drop_head;
  if (overflow == "reject-publish") return Overflow::reject_publish;
  if (overflow == "reject-publish-dlx") return Overflow::reject_publish_dlx;
  if (overflow) layer.reject("overflow", "invalid_overflow");
  return std::nullopt;
}

// Gathers what both a policy and arguments can set. Each read() overrides the last, except that limits only go down.
class Layers {
 public:
  static constexpr std::array<std::string_view, 12> keys{"expires",
                                                         "message-ttl",
                                                         "max-length",
                                                         "max-length-bytes",
                                                         "delivery-limit",
                                                         "overflow",
                                                         "dead-letter-exchange",
                                                         "dead-letter-routing-key",
                                                         "dead-letter-strategy",
                                                         "consumer-timeout",
                                                         "max-age",
                                                         "stream-max-segment-size-bytes"};

  void read(ArgumentReader& layer) {
    lower(settings_.expires, layer.count("expires", false));
    lower(settings_.message_ttl, layer.count("message-ttl"));
    lower(settings_.max_length, layer.count("max-length"));
    lower(settings_.max_length_bytes, layer.count("max-length-bytes"));
    if (const auto limit = layer.integer("delivery-limit")) {
      has_delivery_limit_ = true;
      if (*limit >= 0) lower(settings_.delivery_limit, limit);
    }
    // RabbitMQ takes any value here, so a wrong one is not reported.
    lower(settings_.consumer_timeout, ArgumentReader(layer).count("consumer-timeout", false));
    read_dead_lettering(layer);
    settings_.overflow = read_overflow(layer).value_or(settings_.overflow);
    settings_.backoff.read(layer);
  }

  [[nodiscard]] QueueSettings settings(bool is_quorum) const {
    QueueSettings settings = settings_;
    settings.is_quorum = is_quorum;
    if (is_quorum && !has_delivery_limit_) settings.delivery_limit = quorum_delivery_limit;
    if (exchange_) settings.dead_letter = {*exchange_, routing_key_};
    return settings;
  }

  [[nodiscard]] bool has_key_but_no_exchange() const { return routing_key_ && !exchange_; }

 private:
  template <typename T>
  static void lower(T& limit, std::optional<std::int64_t> given) {
    if (given) limit = std::min(limit, static_cast<T>(*given));
  }

  void read_dead_lettering(ArgumentReader& layer) {
    if (auto exchange = layer.name("dead-letter-exchange")) exchange_ = std::move(exchange);
    if (auto key = layer.name("dead-letter-routing-key")) routing_key_ = std::move(key);
    const auto strategy = layer.name("dead-letter-strategy");
    if (!strategy) return;
    settings_.holds_dead_letters = strategy == "at-least-once";
    if (!settings_.holds_dead_letters && strategy != "at-most-once") {
      layer.reject("dead-letter-strategy", "invalid_dlx_strategy");
    }
  }

  QueueSettings settings_;
  bool has_delivery_limit_ = false;
  std::optional<std::string> exchange_;
  std::optional<std::string> routing_key_;
};

void read_fixed_arguments(ArgumentReader& arguments, QueueSettings& settings) {
  settings.single_active_consumer = arguments.flag("single-active-consumer").value_or(false);
  settings.conflates = arguments.loose_flag("conflate");
  settings.takes_whole_values = arguments.loose_flag("whole-values") || settings.conflates;
  settings.deduplicates = arguments.loose_flag("message-deduplication");
  settings.newest_first = arguments.choice("queue-order", {"fifo", "lifo"}) == 1;
  const std::int64_t priority = arguments.count("max-priority").value_or(0);
  if (priority > 255) return arguments.reject("max-priority", fmt::format("{{max_value_exceeded,{}}}", priority));
  settings.max_priority = static_cast<std::uint8_t>(priority);
}

void check_combinations(ArgumentReader& arguments, const QueueSettings& settings) {
  std::vector<std::string_view> kinds;
  if (settings.conflates) kinds.emplace_back("conflate");
  if (settings.conflates && settings.backoff.is_enabled()) kinds.emplace_back("delayed-retry-type");
  if (settings.deduplicates) kinds.emplace_back("message-deduplication");
  if (settings.newest_first) kinds.emplace_back("queue-order");
  if (settings.max_priority > 0) kinds.emplace_back("max-priority");
  if (kinds.size() > 1)
    arguments.reject(kinds[0], fmt::format("it cannot be used with '{}'", arguments.full(kinds[1])));
}

// Quorum queues and streams must be durable, shared and named.
protocol::MaybeError check_replicated(const QueueDefinition& definition, std::string_view subject) {
  constexpr auto code = protocol::ReplyCode::precondition_failed;
  if (definition.auto_delete) return refuse(code, "invalid property 'auto-delete' for {}", subject);
  if (definition.exclusive) return refuse(code, "invalid property 'exclusive-owner' for {}", subject);
  if (!definition.durable) return refuse(code, "invalid property 'non-durable' for {}", subject);
  if (definition.name.starts_with("amq.gen-"))
    return refuse(code, "Cannot declare a server-named queue for type rabbit_{}_queue", definition.type);
  if (definition.is_stream()) return check_stream_arguments(definition.arguments.view(), subject);
  if (definition.arguments.view().find("x-max-priority")) {
    return refuse(code, "invalid arg 'x-max-priority' for {} of queue type rabbit_quorum_queue", subject);
  }
  return std::nullopt;
}

}  // namespace

QueueSettings QueueSettings::of(const QueueDefinition& definition, protocol::TableView policy) {
  ArgumentReader from_policy(policy, "", "");
  ArgumentReader from_arguments(definition.arguments.view(), "");
  Layers layers;
  layers.read(from_policy);
  layers.read(from_arguments);
  QueueSettings settings = layers.settings(definition.is_quorum());
  if (definition.is_stream()) {
    settings = {.consumer_timeout = settings.consumer_timeout, .is_stream = true};
    settings.retention.read(from_arguments);
    settings.retention.read(from_policy);
    return settings;
  }
  read_fixed_arguments(from_arguments, settings);
  if (definition.is_quorum()) settings.overflow = read_overflow(from_policy).value_or(settings.overflow);
  // A policy cannot be refused for the queues that it happens to match, so a conflating queue ignores its backoff.
  if (settings.conflates) settings.backoff = {};
  return settings;
}

protocol::MaybeError QueueSettings::check(const QueueDefinition& definition, std::string_view subject) {
  ArgumentReader arguments(definition.arguments.view(), subject);
  Layers layers;
  layers.read(arguments);
  if (layers.has_key_but_no_exchange() && !definition.is_stream())
    arguments.reject("dead-letter-routing-key", "routing_key_but_no_dlx_defined");
  QueueSettings settings = layers.settings(false);
  read_fixed_arguments(arguments, settings);
  check_combinations(arguments, settings);
  std::ignore = arguments.name("queue-type");
  if (!is_queue_type(definition.type)) {
    arguments.reject("queue-type",
                     fmt::format(R"("unsupported queue type '{}'": Leveret has classic, quorum and stream queues)",
                                 definition.type));
  }
  if (arguments.error()) return arguments.error();
  return definition.is_quorum() || definition.is_stream() ? check_replicated(definition, subject) : std::nullopt;
}

protocol::MaybeError QueueSettings::check_policy(protocol::TableView policy, std::string_view subject) {
  ArgumentReader reader(policy, subject, "");
  Layers().read(reader);
  Retention().read(reader);
  std::ignore = reader.count("consumer-timeout", false);
  return reader.error();
}

bool QueueSettings::is_policy_key(std::string_view key) {
  return std::ranges::count(Layers::keys, key) + std::ranges::count(Backoff::keys, key) > 0;
}

}  // namespace leveret
