#include "tools/leveretctl/amqp_link.h"
#include "tools/leveretctl/commands/commands.h"
#include "tools/leveretctl/duration.h"

namespace leveret::ctl {
namespace {

constexpr std::uint64_t consume_prefetch = 500;

struct ConsumeOptions {
  std::string queue;
  std::uint64_t count = std::numeric_limits<std::uint64_t>::max();
  std::optional<std::chrono::milliseconds> patience;
};

// A message that is delivered and not printed would count as an attempt. So the last acknowledgements, which would make
// room for more than the count, wait until the consumer is cancelled.
void consume(Context& context, const ConsumeOptions& options) {
  AmqpLink link(context.amqp_address());
  catch_stop_signals();
  const std::uint64_t prefetch = std::min(options.count, consume_prefetch);
  const std::string consumer = link.consume(options.queue, static_cast<std::uint16_t>(prefetch));
  std::uint64_t printed = 0;
  std::vector<std::uint64_t> unacknowledged;
  const auto take = [&](const Delivery& delivery) {
    if (context.wants_json) {
      print_line(serialize(delivery.to_json()));
    } else {
      print_body(delivery.body);
    }
    if (++printed + prefetch <= options.count) {
      link.acknowledge(delivery.tag);
    } else {
      unacknowledged.push_back(delivery.tag);
    }
  };

  while (printed < options.count) {
    const auto delivery =
        link.await_delivery(options.patience ? Clock::now() + *options.patience : Clock::time_point::max());
    if (!delivery) break;
    take(*delivery);
  }
  link.cancel(consumer);
  while (const auto delivery = link.receive()) take(*delivery);
  for (const std::uint64_t tag : unacknowledged) link.acknowledge(tag);
}

}  // namespace

void add_consume_command(CLI::App& app, Context& context) {
  auto [command, options] =
      add_command(app, "consume", "Print a queue's messages, one to a line, and acknowledge them", context, consume);
  add_name(command, "QUEUE", options.queue, "");
  add_parsed(command, "-n,--count", options.count, parse_count<1>, "Stop after this many")->type_name("N");
  add_parsed(command, "--timeout", options.patience, parse_duration, "Stop when none has come for this long")
      ->type_name("DURATION");
}

}  // namespace leveret::ctl
