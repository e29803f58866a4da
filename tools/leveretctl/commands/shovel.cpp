#include "tools/leveretctl/moving/shovel.h"

#include <cstdlib>
#include <mutex>
#include <thread>

#include "common/utf8.h"
#include "tools/leveretctl/commands/moving_options.h"
#include "tools/leveretctl/definitions_file.h"
#include "tools/leveretctl/moving/cache_copy.h"
#include "tools/leveretctl/moving/probes.h"
#include "tools/leveretctl/moving/shovel_definitions.h"

namespace leveret::ctl {
namespace {

struct ShovelOptions {
  OtherBrokerOptions from;
  OtherBrokerOptions to;
  std::string from_queue;
  std::optional<std::string> from_exchange;
  std::optional<std::string> from_cache;
  std::vector<std::string> keys;
  std::optional<StreamStart> offset;
  std::optional<std::string> to_queue;
  std::optional<std::string> to_exchange;
  std::optional<std::string> to_cache;
  std::optional<std::string> to_key;
  std::optional<std::string> definitions;
  std::vector<std::string> names;
  bool is_backlog_only = false;
  bool drops_unroutable = false;
  bool overwrites = false;
  bool consumes = false;
  MovingOptions moving;

  [[nodiscard]] std::vector<std::string> keys_or_all() const {
    const std::set<std::string> distinct(keys.begin(), keys.end());
    return keys.empty() ? std::vector<std::string>{"#"} : std::vector(distinct.begin(), distinct.end());
  }
};

Address shovel_end(Context& context, const OtherBrokerOptions& other, const std::string& option) {
  return other.uri.empty() ? context.amqp_address() : other.context(context, option).amqp_address();
}

bool is_same_vhost(const Address& one, const Address& other) {
  return std::tie(one.host, one.port, one.vhost) == std::tie(other.host, other.port, other.vhost);
}

bool feeds_itself(const Source& source, const Target& target) {
  if (!is_same_vhost(source.brokers.front(), target.brokers.front())) return false;
  if (target.kind == Target::Kind::queue) return target.name == source.queue;
  return !target.key && (!target.name || target.name == source.exchange);
}

Target target_in(Context& context, const ShovelOptions& options) {
  if (!options.to_queue && !options.to_exchange && !options.to_cache)
    throw CLI::ValidationError("give --to-queue, --to-exchange or --to-cache");
  Target target{.brokers = {shovel_end(context, options.to, "--to")},
                .name = options.to_queue,
                .key = options.to_key,
                .drops_unroutable = options.drops_unroutable,
                .impersonates = !options.moving.is_anonymous};
  if (options.to_queue) return target;
  target.kind = options.to_cache ? Target::Kind::cache : Target::Kind::exchange;
  target.name = options.to_cache ? options.to_cache : options.to_exchange;
  return target;
}

Shovel shovel_in(Context& context, const ShovelOptions& options) {
  if (!options.from_exchange && !options.keys.empty())
    throw CLI::ValidationError("--key needs --from-exchange or --from-cache");
  // These come first because GCC 12 destroys a nested aggregate twice if a later initialiser throws.
  const Target target = target_in(context, options);
  const Address from = shovel_end(context, options.from, "--from");
  Shovel shovel{.name = options.from_exchange.value_or(options.from_queue),
                .source = {.brokers = {from},
                           .queue = options.from_queue,
                           .exchange = options.from_exchange,
                           .stream_start = options.offset,
                           .prefetch = options.moving.prefetch,
                           .is_backlog_only = options.is_backlog_only},
                .target = target};
  Source& source = shovel.source;
  if (options.consumes) source.may_consume = true;
  if (source.exchange) {
    source.keys = options.keys_or_all();
    source.queue_arguments.emplace();
    if (source.queue.empty()) source.use_own_queue();
  }
  if (options.is_backlog_only) shovel.idle_timeout = options.moving.idle_timeout();
  if (feeds_itself(source, shovel.target)) throw CLI::ValidationError("the source and the destination are the same");
  // Nothing is mandatory for a cache, so another exchange would drop messages without a word.
  if (options.to_cache) std::ignore = cache_matches_topics(shovel.target.brokers.front(), *options.to_cache);
  return shovel;
}

CacheCopy cache_copy_in(Context& context, const ShovelOptions& options) {
  CacheCopy copy{.broker = shovel_end(context, options.from, "--from"),
                 .cache = options.from_cache.value_or(""),
                 .keys = options.keys_or_all(),
                 .target = target_in(context, options),
                 .overwrites = options.overwrites,
                 .is_backlog_only = options.is_backlog_only};
  copy.target.follows_cc = true;
  if (options.is_backlog_only) copy.idle_timeout = options.moving.idle_timeout();
  if (is_same_vhost(copy.broker, copy.target.brokers.front()) && copy.target.name == copy.cache)
    throw CLI::ValidationError("the source and the destination are the same");
  return copy;
}

// The count is printed however the shovel ends, unless it has failed before the first message.
void run_counted(const Context& context, const std::function<void(const OnMoved&)>& run) {
  std::uint64_t moved = 0;
  const auto show = [&] { context.show_result({{"moved", moved}}, fmt::format("moved {}", moved)); };
  catch_stop_signals();
  try {
    Progress progress("moved");
    run([&](std::uint64_t more, std::uint64_t total) { progress.show(moved += more, total); });
  } catch (const std::runtime_error&) {
    if (moved > 0) show();
    throw;
  }
  show();
}

// One broker that is down must not keep the file's other shovels from starting.
void run_when_reachable(const Shovel& shovel, const OnMoved& on_moved) {
  const Clock::time_point started = Clock::now();
  OutageLog log(shovel.name);
  for (Outage outage; !is_stop_requested(); outage.await_retry()) {
    try {
      return run_shovel(shovel, on_moved);
    } catch (const LinkError& error) {
      if (error.code == AMQP_ACCESS_REFUSED || (shovel.idle_timeout && Clock::now() > started + *shovel.idle_timeout))
        throw;
      outage.begin(error.what());
      log.note(outage);
    }
  }
}

std::vector<Shovel> defined_shovels(Context& context, const ShovelOptions& options) {
  std::vector<Shovel> shovels = shovels_in(read_definitions(options.definitions.value_or("")), context.amqp_address(),
                                           context.chosen_vhost, options.names);
  for (Shovel& shovel : shovels) {
    if (feeds_itself(shovel.source, shovel.target))
      throw std::runtime_error(fmt::format("shovel '{}': the source and the destination are the same", shovel.name));
    shovel.source.is_backlog_only |= options.is_backlog_only;
    if (options.consumes) shovel.source.may_consume = true;
    if (shovel.source.is_backlog_only) shovel.idle_timeout = options.moving.idle_timeout();
    shovel.target.drops_unroutable = options.drops_unroutable;
    shovel.target.impersonates = !options.moving.is_anonymous;
  }
  return shovels;
}

void run_defined_shovels(Context& context, const ShovelOptions& options) {
  const std::vector<Shovel> shovels = defined_shovels(context, options);
  std::vector<std::uint64_t> moved(shovels.size());
  std::vector<std::string> problems(shovels.size());
  catch_stop_signals();
  {
    std::mutex progress_mutex;
    Progress progress("moved");
    std::uint64_t all_moved = 0;
    std::vector<std::jthread> threads;
    threads.reserve(shovels.size());
    for (std::size_t at = 0; at < shovels.size(); ++at) {
      threads.emplace_back([&, at] {
        try {
          run_when_reachable(shovels[at], [&](std::uint64_t more, std::uint64_t) {
            moved[at] += more;
            const std::scoped_lock lock(progress_mutex);
            progress.show(all_moved += more);
          });
        } catch (const std::runtime_error& error) {
          problems[at] = error.what();
          report(fmt::format("{}: has stopped: {}", shovels[at].name, error.what()));
        }
      });
    }
  }
  json::array rows;
  for (std::size_t at = 0; at < shovels.size(); ++at)
    rows.push_back({{"name", shovels[at].name}, {"moved", moved[at]}, {"problem", as_utf8(problems[at])}});
  context.show(rows, {"name", "moved", "problem"});
  if (const auto failed = std::ssize(problems) - std::ranges::count(problems, ""); failed > 0)
    throw std::runtime_error(fmt::format("{} of {} shovels failed", failed, shovels.size()));
}

void shovel_messages(Context& context, const ShovelOptions& options) {
  if (options.definitions) return run_defined_shovels(context, options);
  if (options.from_cache) return run_counted(context, std::bind_front(run_cache_copy, cache_copy_in(context, options)));
  if (options.from_queue.empty() && !options.from_exchange)
    throw CLI::ValidationError("give --from-queue, --from-exchange, --from-cache or --definitions");
  run_counted(context, std::bind_front(run_shovel, shovel_in(context, options)));
}

}  // namespace

void add_shovel_command(CLI::App& app, Context& context) {
  const Command command = add_command(
      app, "shovel", "Move messages from one broker to another, or keep a copy of a cache", context, shovel_messages);
  ShovelOptions& options = command.options;
  const auto add = [&](const char* name, auto& value, const char* help) {
    return command.app.add_option(name, value, help)->type_name("NAME")->allow_extra_args(false);
  };
  const CLI::Option* from =
      options.from.add_to(command.app, "--from", "LEVERET_FROM", "The source's broker; that of --uri if left out");
  CLI::Option* from_queue = add("--from-queue", options.from_queue, "The queue to take from");
  CLI::Option* from_exchange =
      add("--from-exchange", options.from_exchange, "An exchange to bind that queue to, or else a temporary one");
  CLI::Option* from_cache = add("--from-cache", options.from_cache, "An x-lvc exchange to keep a copy of")
                                ->excludes(from_queue, from_exchange);
  CLI::Option* key = add("--key", options.keys, "A key or pattern to bind; it may be repeated, and is '#' if left out")
                         ->type_name("KEY");
  CLI::Option* offset = add_parsed(command.app, "--offset", options.offset, parse_stream_start,
                                   "Read a stream from here, as for consume --from")
                            ->type_name("START")
                            ->needs(from_queue);

  const CLI::Option* to =
      options.to.add_to(command.app, "--to", "LEVERET_TO", "The destination's broker; that of --uri if left out");
  CLI::Option* to_queue = add("--to-queue", options.to_queue, "The queue to put them in");
  CLI::Option* to_exchange =
      add("--to-exchange", options.to_exchange, "The exchange to publish to")->excludes(to_queue);
  CLI::Option* to_cache =
      add("--to-cache", options.to_cache, "The x-lvc exchange to publish to")->excludes(to_queue, to_exchange);
  CLI::Option* to_key =
      add("--to-key", options.to_key, "In place of each routing key")->type_name("KEY")->excludes(to_queue, from_cache);
  from_cache->needs(to_cache);

  CLI::Option* prefetch = options.moving.add_prefetch_option(command.app)->excludes(from_cache);
  CLI::Option* file = add("--definitions", options.definitions, "Run the shovels in this file; - is standard input")
                          ->type_name("FILE")
                          ->excludes(from_queue, from_exchange, from_cache, key, offset, to_queue, to_exchange,
                                     to_cache, to_key, prefetch);
  // The variables may be set for other commands, so only the options themselves are refused beside a file.
  file->check([from, to](const std::string&) {
    const auto is_typed = [](const CLI::Option* end) {
      const char* variable = std::getenv(end->get_envname().c_str());
      return !end->empty() && (variable == nullptr || end->results().front() != variable);
    };
    return is_typed(from) || is_typed(to) ? "its shovels have their own brokers, so leave out --from and --to" : "";
  });
  add("--name", options.names, "Only this shovel of the file; it may be repeated")->needs(file);

  command.app.add_flag("--backlog", options.is_backlog_only, "Stop once what was there at the start has moved");
  options.moving.add_timeout_option(command.app);
  options.moving.add_identity_option(command.app);
  command.app.add_flag("--drop-unroutable", options.drops_unroutable,
                       "A message that the exchange has no route for counts as moved");
  command.app.add_flag("--consume", options.consumes, "Use a consumer, even if the queue may be auto-delete");
  command.app.add_flag("--overwrite", options.overwrites, "Copy the whole cache, and delete the keys that it lacks")
      ->needs(from_cache);
}

}  // namespace leveret::ctl
