#include "tools/leveretctl/commands/moving_options.h"
#include "tools/leveretctl/moving/dump_file.h"
#include "tools/leveretctl/moving/dump_line.h"
#include "tools/leveretctl/moving/members.h"
#include "tools/leveretctl/moving/sender.h"

namespace leveret::ctl {
namespace {

struct DumpOptions {
  Target::Kind kind = Target::Kind::queue;
  std::string name;
  std::string path = "-";
  MovingOptions moving;
};

// Each list is one request, so that the broker keeps its place while the queue changes.
void dump(Context& context, const DumpOptions& options) {
  const bool is_queue = options.kind == Target::Kind::queue;
  const ApiClient::Path owner{is_queue ? "queues" : "exchanges", context.vhost(), options.name};
  const json::value before = context.api().get(owner);
  // A signal must not leave the partial file behind.
  if (options.path != "-") catch_stop_signals();
  DumpWriter file(options.path);
  std::uint64_t count = 0;
  {
    Progress progress("dumped");
    for (const char* list : is_queue ? std::vector{"peek", "delayed"} : std::vector{"values"}) {
      ApiClient::Path path = owner;
      path.emplace_back(list);
      const std::string all = std::to_string(std::numeric_limits<std::int64_t>::max());
      context.api().get_each(path, {{"raw", "true"}, {"count", all}}, [&](json::object item) {
        if (is_stop_requested()) throw std::runtime_error("interrupted");
        file.write(dump_line(std::move(item)));
        progress.show(++count);
      });
    }
  }
  file.finish();
  for (const auto& [field, state] : {std::pair{"messages_unacknowledged", "with consumers"},
                                     {"messages_dlx", "held as dead letters"},
                                     {"messages_awaiting_room", "awaiting room"}}) {
    if (const std::uint64_t left_out = count_member(before, field).value_or(0); left_out > 0)
      report(fmt::format("{} messages are {}, and not in the dump", left_out, state));
  }
  if (options.path != "-") context.show_result({{"dumped", count}}, fmt::format("dumped {}", count));
}

void check_loadable(const Sender& sender, const Target& target, const RawMessage& message) {
  if (!sender.may_publish(message))
    throw std::runtime_error("it has another user's user_id; " + impersonator_advice(sender.broker()));
  if (!target.impersonates || sender.keeps_address() || !target.needs_original_address(message)) return;
  throw std::runtime_error(
      "it would lose its exchange and routing key; " +
      (sender.lacks_tag_for_address() ? impersonator_advice(sender.broker()) : "pass --no-impersonate to accept that"));
}

// A queue that refuses one message may take later and smaller ones, so their confirms are awaited. Tickets are the
// numbers of the messages in the file.
std::string account_of_failure(Sender& sender, Sender::Ticket last_added, std::uint64_t total) {
  const std::string cause = sender.outage().cause();
  sender.await_confirms();
  const std::uint64_t loaded = last_added - sender.held().size();
  std::vector<Sender::Ticket> gaps;
  for (const auto& held : sender.held()) gaps.push_back(held.first);
  Sender::Ticket last_loaded = last_added;
  for (; !gaps.empty() && gaps.back() == last_loaded; --last_loaded) gaps.pop_back();
  const std::string which =
      gaps.empty() ? "" : fmt::format(" (the first {}, except {})", last_loaded, fmt::join(gaps, ", "));
  return fmt::format("stopped after {} of {} were confirmed{}: {}", loaded, total, which, cause);
}

// The whole file is checked first, so that a bad line leaves nothing half loaded.
void load(Context& context, const DumpOptions& options) {
  const DumpReader file(options.path);
  const Target target{.brokers = {context.amqp_address()},
                      .kind = options.kind,
                      .name = options.name,
                      .impersonates = !options.moving.is_anonymous};
  if (target.kind == Target::Kind::cache) std::ignore = cache_matches_topics(target.brokers.front(), options.name);
  Sender sender(target, "leveretctl load");
  std::uint64_t total = 0;
  file.read([&](const RawMessage& message) {
    check_loadable(sender, target, message);
    if (++total % 1000 == 0) std::ignore = sender.advance();
  });

  catch_stop_signals();
  Progress progress("loaded");
  std::uint64_t added = 0;
  std::uint64_t loaded = 0;
  const auto advance_while = [&](const auto& must_wait) {
    while (must_wait()) {
      const std::size_t arrived = sender.advance().size();
      progress.show(loaded += arrived, total);
      if (sender.outage()) throw LinkError(account_of_failure(sender, added, total));
      if (arrived == 0) wait_for_input({sender.descriptor()}, Clock::now() + moving_tick);
    }
  };
  const auto is_unconfirmed = [&] { return !sender.held().empty(); };
  file.read([&](RawMessage message) {
    if (is_stop_requested()) {
      advance_while(is_unconfirmed);
      throw std::runtime_error(fmt::format("interrupted; the {} messages before this line are loaded", loaded));
    }
    sender.add(++added, std::move(message));
    advance_while([&] { return sender.is_full(); });
  });
  advance_while(is_unconfirmed);
  context.show_result({{"loaded", loaded}}, fmt::format("loaded {}", loaded));
}

}  // namespace

void add_dump_commands(CLI::App& app, Context& context) {
  CLI::App& dumping = add_group(app, "dump", "Write a queue or a cache as JSON lines, and change nothing");
  CLI::App& loading = add_group(app, "load", "Add a dump's messages to a queue or a cache, byte for byte");
  for (const auto& [word, kind, help] : {std::tuple{"queue", Target::Kind::queue, "A queue's or a stream's messages"},
                                         std::tuple{"cache", Target::Kind::cache, "An x-lvc exchange's values"}}) {
    const Command out = add_command(dumping, word, help, context, dump);
    const Command in = add_command(loading, word, help, context, load);
    for (const auto& command : {out, in}) {
      command.options.kind = kind;
      add_name(command.app, "NAME", command.options.name, "");
    }
    out.app.add_option("FILE", out.options.path, "Without it, standard output")->type_name("");
    in.app.add_option("FILE", in.options.path, "Without it, standard input")->type_name("");
    in.options.moving.add_identity_option(in.app);
  }
}

}  // namespace leveret::ctl
