#pragma once

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <memory>

#include "common/numbers.h"
#include "tools/leveretctl/context.h"
#include "tools/leveretctl/waiting.h"

namespace leveret::ctl {

// Each function adds commands to the program.
void add_status_command(CLI::App& app, Context& context);
void add_object_commands(CLI::App& app, Context& context);
void add_publish_command(CLI::App& app, Context& context);
void add_consume_command(CLI::App& app, Context& context);
void add_last_value_commands(CLI::App& app, Context& context);
void add_token_command(CLI::App& app, Context& context);
void add_queue_commands(CLI::App& app, Context& context);
void add_failed_job_commands(CLI::App& app, Context& context);
void add_tenant_commands(CLI::App& app, Context& context);
void add_audit_command(CLI::App& app, Context& context);
void add_trace_command(CLI::App& app, Context& context);
void add_explain_command(CLI::App& app, Context& context);
void add_export_commands(CLI::App& app, Context& context);
void add_shovel_command(CLI::App& app, Context& context);
void add_migrate_command(CLI::App& app, Context& context);
void add_dump_commands(CLI::App& app, Context& context);
void add_cluster_commands(CLI::App& app, Context& context);
void add_work_command(CLI::App& app, Context& context);
void add_workers_commands(CLI::App& app, Context& context);

// A command, and the options that it is run with once the whole line has been read.
template <typename Options>
struct Command {
  CLI::App& app;
  Options& options;
};

template <typename Options>
Command<Options> add_command(CLI::App& parent, const std::string& name, const std::string& help, Context& context,
                             void (*run)(Context&, const Options&)) {
  auto options = std::make_shared<Options>();
  return {*parent.add_subcommand(name, help)->callback([&context, run, options] { run(context, *options); }), *options};
}

inline CLI::App& add_group(CLI::App& parent, const std::string& name, const std::string& help) {
  return *parent.add_subcommand(name, help)->require_subcommand(1);
}

// An empty name would leave a segment out of a path, and so name something else.
inline CLI::Option* add_name(CLI::App& app, const std::string& name, std::string& value, const std::string& help) {
  return app.add_option(name, value, help)->required()->type_name("")->check([](const std::string& text) {
    return text.empty() ? "must not be empty" : "";
  });
}

// The option may be repeated, and takes one value each time.
inline CLI::Option* add_assignments(CLI::App& app, const std::string& name, std::vector<std::string>& values,
                                    const std::string& help) {
  return app.add_option(name, values, help)
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false)
      ->check([](const std::string& text) {
        return text.starts_with('=') || text.find('=') == std::string::npos ? "expected NAME=VALUE, not '" + text + "'"
                                                                            : "";
      });
}

// Adds --NAME, whose value is passed to the API as the query's parameter of that name.
inline CLI::Option* add_query_option(CLI::App& app, const std::string& name, ApiClient::Query& query,
                                     const std::string& help) {
  return app.add_option_function<std::string>(
      "--" + name, [&query, name](const std::string& value) { query[name] = value; }, help);
}

// `parse` throws std::invalid_argument.
inline CLI::Option* add_parsed(CLI::App& app, const std::string& name, auto& value, const auto& parse,
                               const std::string& help) {
  return app.add_option_function<std::string>(
      name,
      [&value, name, parse = parse](const std::string& text) {
        try {
          value = parse(text);
        } catch (const std::invalid_argument& error) {
          throw CLI::ValidationError(name, error.what());
        }
      },
      help);
}

// CLI11 would read a leading zero as octal, and wrap a negative number round.
template <std::uint64_t least = 0, std::uint64_t most = std::numeric_limits<std::int64_t>::max()>
std::uint64_t parse_count(const std::string& text) {
  const auto number = parse_number<std::uint64_t>(text);
  if (number && std::clamp(*number, least, most) == *number) return *number;
  throw std::invalid_argument(most >> 32U != 0
                                  ? fmt::format("'{}' is not a whole number, {} or more", text, least)
                                  : fmt::format("'{}' is not a whole number from {} to {}", text, least, most));
}

}  // namespace leveret::ctl
