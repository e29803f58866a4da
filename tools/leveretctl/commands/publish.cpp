#include <unistd.h>

#include "tools/leveretctl/amqp_link.h"
#include "tools/leveretctl/commands/commands.h"
#include "tools/leveretctl/commands/message_options.h"
#include "tools/leveretctl/lines.h"

namespace leveret::ctl {
namespace {

constexpr std::uint64_t most_unconfirmed = 2000;
constexpr std::chrono::milliseconds follow_interval{100};

struct PublishOptions {
  AmqpLink::Destination destination;
  std::optional<std::string> body;
  std::optional<std::string> followed;
  bool from_start = false;
  bool whole = false;
  MessageOptions message;
};

class Publisher {
 public:
  Publisher(Context& context, const PublishOptions& options)
      : destination_(options.destination), properties_(options.message.properties()), link_(context.amqp_address()) {
    // On the default exchange the key names a queue, and so no route is a mistake.
    needs_route_ = std::exchange(destination_.mandatory, true) || destination_.exchange.empty();
    link_.use_confirms();
  }

  [[nodiscard]] int descriptor() const { return link_.descriptor(); }
  [[nodiscard]] std::uint64_t sent() const { return sent_; }

  void send(std::string_view body) {
    link_.publish(destination_, body, properties_);
    if (++sent_ % (most_unconfirmed / 4) == 0) check();
  }

  // Throws at the first that has failed, once the fate of all is known.
  void check() {
    if (has_failed(link_.await_confirms(most_unconfirmed))) finish();
  }

  AmqpLink::Receipts finish() {
    const AmqpLink::Receipts receipts = link_.await_confirms();
    if (receipts.refused > 0)
      throw std::runtime_error(
          fmt::format("the broker refused {} of {} messages: a queue is full, or a condition did not hold",
                      receipts.refused, sent_));
    if (receipts.returned == 0) return receipts;
    const std::string unrouted = fmt::format("no queue got {} of {} messages with the key '{}'", receipts.returned,
                                             sent_, destination_.routing_key);
    if (needs_route_) throw std::runtime_error(unrouted);
    report(unrouted);
    return receipts;
  }

 private:
  [[nodiscard]] bool has_failed(const AmqpLink::Receipts& receipts) const {
    return receipts.refused > 0 || (needs_route_ && receipts.returned > 0);
  }

  AmqpLink::Destination destination_;
  json::object properties_;
  AmqpLink link_;
  bool needs_route_;
  std::uint64_t sent_ = 0;
};

void publish_input_lines(Publisher& publisher) {
  Progress progress("published");
  LineReader lines("standard input", [&](std::string_view line) { publisher.send(line); });
  for (bool has_ended = false; !has_ended && !is_stop_requested(); publisher.check()) {
    if (!wait_for_input({STDIN_FILENO, publisher.descriptor(), stop_descriptor()}, Clock::time_point::max())) continue;
    has_ended = !lines.read_from(STDIN_FILENO);
    if (has_ended) lines.finish();
    if (::isatty(STDIN_FILENO) == 0) progress.show(publisher.sent());
  }
}

void publish_followed_lines(Publisher& publisher, const std::string& path, bool from_start) {
  FileFollower follower(path, from_start, [&](std::string_view line) { publisher.send(line); });
  report(fmt::format("following {} from its {}", path, from_start ? "start" : "end"));
  for (; !is_stop_requested(); publisher.check()) {
    if (!follower.read()) wait_for_input({publisher.descriptor(), stop_descriptor()}, Clock::now() + follow_interval);
  }
  follower.read();
}

void publish(Context& context, const PublishOptions& options) {
  Publisher publisher(context, options);
  if (options.body || options.whole) {
    publisher.send(options.body ? *options.body : whole_standard_input());
  } else {
    catch_stop_signals();
    if (options.followed) {
      publish_followed_lines(publisher, *options.followed, options.from_start);
    } else {
      publish_input_lines(publisher);
    }
  }
  const AmqpLink::Receipts receipts = publisher.finish();
  if (context.wants_json)
    print_line(serialize(json::object{{"confirmed", receipts.published}, {"unrouted", receipts.returned}}));
}

}  // namespace

void add_publish_command(CLI::App& app, Context& context) {
  auto [command, options] = add_command(
      app, "publish", "Publish a message, or one for each line, and wait for the confirms", context, publish);
  command.add_option("KEY", options.destination.routing_key, "The routing key: without --exchange, a queue's name")
      ->required()
      ->type_name("");
  CLI::Option* body =
      command.add_option("BODY", options.body, "Without it, each line of standard input that is not blank")
          ->type_name("");
  command.add_option("-e,--exchange", options.destination.exchange, "The exchange")->type_name("NAME");
  CLI::Option* follow =
      command.add_option("--follow", options.followed, "Publish each line that is added to a file, through rotation")
          ->type_name("FILE")
          ->excludes(body);
  command.add_flag("--from-start", options.from_start, "Begin with the lines that the file has already")->needs(follow);
  command.add_flag("--whole", options.whole, "Standard input is one message")->excludes(body, follow);
  command.add_flag("--mandatory", options.destination.mandatory, "Fail if the exchange has no route for it");
  options.message.add_to(command);
}

}  // namespace leveret::ctl
