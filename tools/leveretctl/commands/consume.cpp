#include "tools/leveretctl/amqp_link.h"
#include "tools/leveretctl/commands/commands.h"
#include "tools/leveretctl/stream_reading.h"
#include "tools/leveretctl/times.h"

namespace leveret::ctl {
namespace {

constexpr std::uint64_t consume_prefetch = 500;

struct ConsumeOptions {
  std::string queue;
  std::uint64_t count = std::numeric_limits<std::uint64_t>::max();
  std::optional<std::chrono::milliseconds> idle_timeout;
  StreamReading stream;
};

std::runtime_error not_a_stream(const ConsumeOptions& options) {
  return std::runtime_error(fmt::format("queue '{}' is not a stream, which --from and --filter need", options.queue));
}

// Another type of queue may ignore a stream's arguments, and lose the messages that the user meant only to read.
void check_is_stream(Context& context, const ConsumeOptions& options) {
  const json::value type = context.try_get({"queues", context.vhost(), options.queue})["type"];
  if (type.is_string() && type != "stream") throw not_a_stream(options);
}

void print_consumed(const Context& context, const ConsumeOptions& options, const Delivery& delivery) {
  if (!options.stream.is_given())
    return context.wants_json ? print_line(serialize(delivery.to_json())) : print_body(delivery.body);
  const json::value offset = delivery.header(stream_offset_field);
  if (!offset.is_number()) throw not_a_stream(options);
  if (!context.wants_json) return print_body(delivery.body, plain_text(offset) + '\t');
  json::object line = delivery.to_json();
  line["offset"] = offset;
  print_line(serialize(line));
}

// A message that is delivered and not printed would count as an attempt. So the last acknowledgements, which would make
// room for more than the count, wait until the consumer is cancelled.
void consume(Context& context, const ConsumeOptions& options) {
  AmqpLink link(context.amqp_address());
  if (options.stream.is_given()) check_is_stream(context, options);
  catch_stop_signals();
  const std::uint64_t prefetch = std::min(options.count, consume_prefetch);
  const std::string consumer = link.consume(options.queue, static_cast<std::uint16_t>(prefetch),
                                            options.stream.consumer_arguments(), options.stream.timestamp_argument());
  std::uint64_t printed = 0;
  std::vector<std::uint64_t> unacknowledged;
  const auto take = [&](const Delivery& delivery) {
    print_consumed(context, options, delivery);
    if (++printed + prefetch <= options.count) {
      link.acknowledge(delivery.tag);
    } else {
      unacknowledged.push_back(delivery.tag);
    }
  };

  while (printed < options.count) {
    const auto delivery = link.await_delivery(deadline_in(options.idle_timeout));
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
  add_parsed(command, "--timeout", options.idle_timeout, parse_duration, "Stop when none has come for this long")
      ->type_name("DURATION");
  add_parsed(command, "--from", options.stream.start, parse_stream_start,
             "Read a stream, with offsets, from first, last, next, an offset, an ISO 8601 time, or an age such as 10m")
      ->type_name("START");
  CLI::Option* filter = command
                            .add_option("--filter", options.stream.filters,
                                        "Only a stream's messages with this x-stream-filter-value; it may be repeated")
                            ->type_name("VALUE")
                            ->allow_extra_args(false);
  command.add_flag("--match-unfiltered", options.stream.matches_unfiltered, "Also those with no filter value")
      ->needs(filter);
}

}  // namespace leveret::ctl
