#include <csignal>
#include <fmt/chrono.h>

#include "common/utf8.h"
#include "server/base/topic_trie.h"
#include "tools/leveretctl/amqp_link.h"
#include "tools/leveretctl/commands/commands.h"
#include "tools/leveretctl/commands/hidden_passwords.h"
#include "tools/leveretctl/commands/trace_step.h"
#include "tools/leveretctl/times.h"

namespace leveret::ctl {

// Follows what the broker says of its messages and of itself.
namespace {

constexpr const char* trace_exchange = "amq.rabbitmq.trace";
constexpr const char* event_exchange = "amq.rabbitmq.event";

struct FollowOptions {
  std::string pattern = "#";
  std::uint64_t count = std::numeric_limits<std::uint64_t>::max();
  std::optional<std::chrono::milliseconds> idle_timeout;
};

struct TracingOptions {
  bool is_on = false;
};

// A reader that falls behind loses the oldest, and so cannot fill the broker.
void subscribe_with_bound(AmqpLink& link, const char* exchange, const std::string& pattern) {
  link.subscribe(exchange, pattern, {{"x-max-length", 10'000}, {"x-max-length-bytes", 64 << 20}}, {});
}

// `print` returns false for a message that it passes over.
void print_until_done(AmqpLink& link, const FollowOptions& options, const std::function<bool(const Delivery&)>& print) {
  Clock::time_point deadline = deadline_in(options.idle_timeout);
  for (std::uint64_t printed = 0; printed < options.count;) {
    const std::optional<Delivery> delivery = link.await_delivery(deadline);
    if (delivery && print(*delivery)) {
      ++printed;
      deadline = deadline_in(options.idle_timeout);
    } else if (!delivery || Clock::now() >= deadline) {
      return;
    }
  }
}

void print_with_time(std::string_view line) {
  using namespace std::chrono_literals;
  const auto now = std::chrono::system_clock::now();
  print_line(fmt::format("{:%T}.{:03}  {}", fmt::localtime(std::chrono::system_clock::to_time_t(now)),
                         now.time_since_epoch() % 1s / 1ms, line));
}

// A PUT alone would make a virtual host that does not exist.
void set_tracing(Context& context, const TracingOptions& options) {
  std::ignore = context.api().get({"vhosts", context.vhost()});
  context.api().send("PUT", {"vhosts", context.vhost()}, json::object{{"tracing", options.is_on}});
}

// Turns tracing on if it is off, and then off again at its end, unless something else is bound to the trace exchange.
class TracingSwitch {
 public:
  explicit TracingSwitch(Context& context) : context_(context) {}
  TracingSwitch(const TracingSwitch&) = delete;
  TracingSwitch& operator=(const TracingSwitch&) = delete;
  ~TracingSwitch() {
    try {
      if (has_turned_on_) turn_off();
    } catch (const std::exception& error) {
      report(fmt::format("tracing may still be on: {}", error.what()));
    }
  }

  void turn_on() {
    const json::value is_on = context_.try_get({"vhosts", context_.vhost()})["tracing"];
    if (is_on == true) return;
    if (is_on.is_null())
      return report("cannot ask whether tracing is on; an administrator turns it on with 'leveretctl tracing on'");
    try {
      set_tracing(context_, {true});
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(fmt::format("tracing is off, and cannot be turned on: {}", error.what()));
    }
    has_turned_on_ = true;
  }

 private:
  void turn_off() {
    if (context_.api().get({"exchanges", context_.vhost(), trace_exchange, "bindings", "source"}).as_array().empty())
      return set_tracing(context_, {false});
    report("tracing stays on for its other readers; 'leveretctl tracing off' ends it");
  }

  Context& context_;
  bool has_turned_on_ = false;
};

void trace(Context& context, const FollowOptions& options) {
  // A closed pipe or terminal must not end the program while tracing is on.
  catch_stop_signals();
  std::signal(SIGPIPE, SIG_IGN);
  if (std::signal(SIGHUP, [](int) { request_stop(); }) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);

  // The switch outlives the link, so that the bindings which it finds at the end are other readers'.
  TracingSwitch tracing(context);
  AmqpLink link(context.amqp_address(), "leveretctl trace");
  subscribe_with_bound(link, trace_exchange, "#");
  tracing.turn_on();
  report(fmt::format("tracing '{}' in vhost '{}'", options.pattern, context.vhost()));

  TopicTrie<std::vector<bool>> wanted;
  wanted[options.pattern].push_back(true);
  print_until_done(link, options, [&](const Delivery& copy) {
    const TraceStep step(copy);
    bool matches = false;
    for (const std::string& key : step.all_keys())
      wanted.match(key, [&](const std::vector<bool>& marks) { matches = matches || !marks.empty(); });
    if (!matches) return false;
    if (context.wants_json) {
      print_line(serialize(step.to_json()));
    } else {
      print_with_time(step.to_line());
    }
    return true;
  });
}

void print_broker_event(const Context& context, const Delivery& event) {
  json::value details = event.property("headers");
  if (!details.is_object()) details.emplace_object();
  hide_passwords(details);
  if (context.wants_json) {
    json::object line{{"event", as_utf8(event.routing_key)}};
    line.insert(details.get_object().begin(), details.get_object().end());
    return print_line(serialize(line));
  }
  std::string line = event.routing_key + ' ';
  for (const auto& detail : details.get_object())
    line += fmt::format(" {}={}", std::string_view(detail.key()), serialize(detail.value()));
  print_with_time(printable(line));
}

void follow_events(Context& context, const FollowOptions& options) {
  Address address = context.amqp_address();
  address.vhost = "/";
  AmqpLink link(address, "leveretctl events");
  catch_stop_signals();
  subscribe_with_bound(link, event_exchange, options.pattern);
  report(fmt::format("following the events '{}'", options.pattern));
  print_until_done(link, options, [&](const Delivery& event) {
    print_broker_event(context, event);
    return true;
  });
}

void add_follow_options(const Command<FollowOptions>& command, const char* pattern_help) {
  command.app.add_option("PATTERN", command.options.pattern, pattern_help)->type_name("");
  add_parsed(command.app, "-n,--count", command.options.count, parse_count<1>, "Stop after this many lines")
      ->type_name("N");
  add_parsed(command.app, "--timeout", command.options.idle_timeout, parse_duration,
             "Stop when there has been no line for this long")
      ->type_name("DURATION");
}

}  // namespace

void add_trace_command(CLI::App& app, Context& context) {
  add_follow_options(add_command(app, "trace", "Show each step of the messages with a key, live", context, trace),
                     "A routing key, or a topic pattern such as 'photo.*'; all if left out");
  CLI::App& tracing = add_group(app, "tracing", "Turn the virtual host's tracing on or off");
  add_command(tracing, "on", "Copy each step of each message to amq.rabbitmq.trace", context, set_tracing)
      .options.is_on = true;
  add_command(tracing, "off", "Stop that", context, set_tracing);
  add_follow_options(add_command(app, "events", "Show the broker's events, live", context, follow_events),
                     "A topic pattern such as 'queue.*' or 'user.#'; all if left out");
}

}  // namespace leveret::ctl
