#include <boost/algorithm/string/trim.hpp>

#include "common/utf8.h"
#include "tools/leveretctl/commands/moving_options.h"
#include "tools/leveretctl/definitions_file.h"
#include "tools/leveretctl/lines.h"
#include "tools/leveretctl/moving/migrate_queues.h"
#include "tools/leveretctl/moving/migrate_values.h"

namespace leveret::ctl {
namespace {

constexpr std::size_t most_key_file_mebibytes = 256;

struct MigrateOptions {
  OtherBrokerOptions from;
  std::string from_api;
  std::optional<std::string> definitions;
  std::optional<std::string> keys;
  bool is_dry_run = false;
  MovingOptions moving;
};

// Spaces around a key may be stray or may be meant, and trying a key that has no value does no harm.
std::set<std::string> keys_in_file(const std::string& path) {
  std::set<std::string> keys;
  LineReader lines(path, [&](std::string_view line) {
    const std::string trimmed = boost::trim_copy(std::string(line));
    if (trimmed.size() > 255)
      throw std::runtime_error(fmt::format("{}, line {}: a key has at most 255 bytes", path, lines.line_number()));
    if (trimmed.empty()) return;
    keys.insert(trimmed);
    if (line.size() <= 255) keys.emplace(line);
  });
  lines.take(read_text_file(path == "-" ? "/dev/stdin" : path, most_key_file_mebibytes));
  lines.finish();
  return keys;
}

json::array rows_of(const MigrationPlan& plan) {
  json::array rows;
  const auto add = [&](const MigratedItem& item) {
    rows.push_back({{"vhost", item.vhost},
                    {"name", item.name},
                    {"type", item.type},
                    {"moved", item.moved},
                    {"left", item.left},
                    {"complete", item.problem.empty() && item.left == 0},
                    {"note", as_utf8(item.problem.empty() ? item.note : item.problem)}});
  };
  std::ranges::for_each(plan.queues, add);
  std::ranges::for_each(plan.caches, add);
  return rows;
}

void show_findings(const Context& context, const MigrationPlan& plan) {
  if (context.wants_json) return;
  for (const std::string& difference : plan.differences) print_fact("differs", difference);
  for (const std::string& obstacle : plan.obstacles) print_fact("must change", obstacle);
}

void show_counts(const Context& context, const MigrationPlan& plan, const json::array& rows) {
  if (!context.wants_json) return print_table(rows, {"vhost", "name", "type", "moved", "left", "note"});
  print_line(serialize(json::object{{"differences", json::value_from(plan.differences)},
                                    {"obstacles", json::value_from(plan.obstacles)},
                                    {"counts", rows}}));
}

void stop_after_check(const Context& context, const Migration& migration, MigrationPlan& plan) {
  count_queues(migration, plan.queues);
  show_counts(context, plan, rows_of(plan));
  if (plan.obstacles.empty()) return;
  const std::size_t more = plan.obstacles.size() - 1;
  throw std::runtime_error(fmt::format("nothing was changed: {}{}", plan.obstacles.front(),
                                       more > 0 ? fmt::format("; and {} more", more) : ""));
}

void migrate(Context& context, const MigrateOptions& options) {
  const std::set<std::string> keys = options.keys ? keys_in_file(*options.keys) : std::set<std::string>();
  std::optional<json::object> definitions;
  if (options.definitions) definitions = read_definitions(*options.definitions);
  Context from = options.from.context(context, "--from");
  from.api_uri = options.from_api;
  const Migration migration{.from = from,
                            .to = context,
                            .impersonates = !options.moving.is_anonymous,
                            .prefetch = options.moving.prefetch,
                            .idle_timeout = options.moving.idle_timeout()};
  MigrationPlan plan = plan_migration(migration, std::move(definitions), keys);
  show_findings(context, plan);
  if (options.is_dry_run || !plan.obstacles.empty()) return stop_after_check(context, migration, plan);

  context.api().send_text("POST", {"definitions"}, serialize(plan.definitions), {}, "importing");
  catch_stop_signals();
  // A value is also delivered to the queues that are bound to its key. Their own messages must come after that, since
  // the source may have been updated meanwhile.
  for (MigratedCache& cache : plan.caches) migrate_values(migration, cache);
  migrate_queues(migration, plan.queues);

  const json::array rows = rows_of(plan);
  show_counts(context, plan, rows);
  if (is_stop_requested()) throw std::runtime_error("interrupted; run it again to move the rest");
  const auto unfinished =
      std::ranges::count_if(rows, [](const json::value& row) { return row.at("complete") == false; });
  if (unfinished > 0)
    throw std::runtime_error(
        fmt::format("{} of {} are not complete; see to their notes, and run it again", unfinished, rows.size()));
}

}  // namespace

void add_migrate_command(CLI::App& app, Context& context) {
  auto [command, options] =
      add_command(app, "migrate", "Bring over a RabbitMQ's definitions, last values and messages", context, migrate);
  options.from.add_to(command, "--from", "LEVERET_FROM", "Its management address, as http://USER:PASSWORD@HOST:15672")
      ->required();
  command.add_option("--from-api", options.from_api, "That address, if --from is the AMQP one")->type_name("URL");
  command.add_flag("--dry-run", options.is_dry_run, "Report what would differ and what there is, and change nothing");
  command.add_option("--keys", options.keys, "More keys to copy last values for, one to a line")->type_name("FILE");
  command.add_option("--definitions", options.definitions, "An edited export, in place of the source's own")
      ->type_name("FILE");
  options.moving.add_prefetch_option(command);
  options.moving.add_timeout_option(command);
  options.moving.add_identity_option(command);
}

}  // namespace leveret::ctl
