#include "tools/leveretctl/commands/commands.h"
#include "tools/leveretctl/commands/payload_column.h"
#include "tools/leveretctl/stream_reading.h"

namespace leveret::ctl {

// What an operator does with the messages in a queue.
namespace {

// A move is asked for in parts, so that it can show progress and be interrupted.
constexpr std::uint64_t move_part = 20'000;

struct QueueOptions {
  std::string queue;
  std::optional<std::string> destination;
  bool to_origin = false;
  std::optional<std::uint64_t> count;
  std::uint64_t offset = 0;
  bool delayed = false;
  bool is_exchange = false;

  [[nodiscard]] ApiClient::Path path(const Context& context, const char* last) const {
    return {is_exchange ? "exchanges" : "queues", context.vhost(), queue, delayed || is_exchange ? "delayed" : last};
  }
};

// Returns false, and changes nothing, unless the messages are a stream's.
bool add_stream_offsets(Context& context, const QueueOptions& options, json::array& messages) {
  const std::string pointer = fmt::format("/properties/headers/{}", stream_offset_field);
  const auto has_offset = [&](const json::value& message) {
    json::error_code absent;
    return message.find_pointer(pointer, absent) != nullptr;
  };
  // A message that was copied from a stream to another queue may still have the header.
  if (messages.empty() || !std::ranges::all_of(messages, has_offset) ||
      context.try_get({"queues", context.vhost(), options.queue})["type"] != "stream")
    return false;
  for (json::value& message : messages) message.as_object().emplace("offset", json::value(message.at_pointer(pointer)));
  return true;
}

// Returns true if a worker has said of any of the messages why it failed.
bool add_failure_reasons(json::array& messages) {
  bool has_any = false;
  for (json::value& message : messages) {
    json::error_code absent;
    const json::value* reason = message.find_pointer("/properties/headers/x-failure-reason", absent);
    has_any = has_any || reason != nullptr;
    message.as_object().insert_or_assign("failure", reason != nullptr ? json::value(*reason) : json::value());
  }
  return has_any;
}

void peek(Context& context, const QueueOptions& options) {
  ApiClient::Query query{{"count", std::to_string(options.count.value_or(10))},
                         {"offset", std::to_string(options.offset)}};
  if (!context.wants_json) query["truncate"] = std::to_string(shown_payload_bytes);
  json::value messages = context.api().get(options.path(context, "peek"), query);
  if (!context.wants_json) mark_payloads(messages.as_array());
  std::vector<std::string> columns{"exchange", "routing_key", "attempts", "payload_bytes", "payload"};
  if (!options.is_exchange && add_stream_offsets(context, options, messages.as_array()))
    columns = {"offset", "exchange", "routing_key", "payload_bytes", "payload"};
  if ((options.delayed || options.is_exchange) && !context.wants_json) {
    columns.insert(columns.begin(), "due_at");
    show_as_times(messages.as_array(), "due_at");
  }
  if (!context.wants_json && add_failure_reasons(messages.as_array())) columns.insert(columns.end() - 2, "failure");
  context.show(messages, columns);
}

void move(Context& context, const QueueOptions& options) {
  if (!options.destination && !options.to_origin) throw CLI::ValidationError("give a DESTINATION, or --to-origin");
  json::object request;
  if (options.destination) request["destination"] = *options.destination;
  if (options.to_origin) request["to_origin"] = true;
  const auto ready =
      context.api().get({"queues", context.vhost(), options.queue}).at("messages_ready").to_number<std::uint64_t>();
  const std::uint64_t total = std::min(ready - std::min(ready, options.offset), options.count.value_or(ready));
  std::uint64_t moved = 0;
  std::uint64_t left = 0;
  std::string reason;
  Progress progress("moving");
  for (std::uint64_t asked = 0; asked == 0 || asked < total; asked += move_part) {
    request["count"] = std::min(move_part, total - asked);
    request["offset"] = options.offset + left;
    json::object outcome;
    try {
      outcome = context.api().send("POST", options.path(context, "move"), request).as_object();
    } catch (const std::runtime_error& error) {
      if (asked == 0) throw;
      throw std::runtime_error(fmt::format("the move broke off after at least {} had moved: {}", moved, error.what()));
    }
    moved += outcome["moved"].to_number<std::uint64_t>();
    left += outcome["not_moved"].to_number<std::uint64_t>();
    if (reason.empty()) reason = plain_text(outcome["reason"]);
    progress.show(moved + left, total);
  }
  json::object result{{"moved", moved}, {"not_moved", left}};
  if (left > 0) result["reason"] = reason;
  context.show_result(result, fmt::format("moved {}", moved));
  if (left > 0) throw std::runtime_error(fmt::format("{} stayed where they were; the first because {}", left, reason));
}

void purge(Context& context, const QueueOptions& options) {
  context.api().send("DELETE", options.path(context, "contents"));
}
void pause(Context& context, const QueueOptions& options) {
  context.api().send("POST", options.path(context, "pause"));
}
void resume(Context& context, const QueueOptions& options) {
  context.api().send("POST", options.path(context, "resume"));
}

}  // namespace

void add_queue_commands(CLI::App& app, Context& context) {
  const auto add = [&](const char* name, const char* help, void (*run)(Context&, const QueueOptions&)) {
    const Command command = add_command(app, name, help, context, run);
    add_name(command.app, "QUEUE", command.options.queue, "");
    return command;
  };
  const auto add_range = [](const Command<QueueOptions>& command, const char* count_help) {
    add_parsed(command.app, "-n,--count", command.options.count, parse_count<1>, count_help)->type_name("N");
    add_parsed(command.app, "--offset", command.options.offset, parse_count<>, "How many to pass over first")
        ->type_name("N");
  };

  const auto add_places = [](const Command<QueueOptions>& command) {
    command.app.add_flag("--delayed", command.options.delayed, "Only the retries that are waiting");
    command.app.add_flag("--exchange", command.options.is_exchange, "QUEUE is an x-delayed-message exchange");
    return command;
  };

  add_range(add_places(add("peek", "Show a queue's first ready messages, and change nothing", peek)),
            "How many; 10 if left out");
  const Command moving = add("move", "Move ready messages to another queue, each atomically", move);
  CLI::Option* destination = moving.app.add_option("DESTINATION", moving.options.destination, "A queue")->type_name("");
  moving.app.add_flag("--to-origin", moving.options.to_origin, "Move each to the queue where it was being worked on")
      ->excludes(destination);
  add_range(moving, "How many; all if left out");
  add_places(add("purge", "Discard a queue's messages, but for those that consumers have", purge));
  add("pause", "Stop a queue's deliveries", pause);
  add("resume", "Start a paused queue's deliveries again", resume);
}

}  // namespace leveret::ctl
