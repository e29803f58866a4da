#include "tools/leveretctl/commands/commands.h"
#include "tools/leveretctl/times.h"

namespace leveret::ctl {
namespace {

struct TokenOptions {
  std::string exchange;
  std::string pattern = "#";
  std::chrono::milliseconds ttl = std::chrono::hours(1);
};

std::chrono::milliseconds parse_token_ttl(const std::string& text) {
  const std::chrono::milliseconds ttl = parse_duration(text);
  if (ttl.count() == 0) throw std::invalid_argument("it must be more than 0");
  return ttl;
}

void make_token(Context& context, const TokenOptions& options) {
  const json::object request{{"vhost", context.vhost()},
                             {"exchange", options.exchange},
                             {"pattern", options.pattern},
                             {"ttl", options.ttl.count()}};
  const json::value answer = context.api().send("POST", {"tokens"}, request);
  context.show_result(answer, plain_text(answer.at("token")));
}

}  // namespace

void add_token_command(CLI::App& app, Context& context) {
  const Command command =
      add_command(app, "token", "Print a token with which a web page can follow a cache", context, make_token);
  add_name(command.app, "EXCHANGE", command.options.exchange, "");
  command.app.add_option("PATTERN", command.options.pattern, "The keys that it can read; '#' if left out")
      ->type_name("");
  add_parsed(command.app, "--ttl", command.options.ttl, parse_token_ttl,
             "How long it lasts, up to a year; 1h if left out")
      ->type_name("DURATION");
}

}  // namespace leveret::ctl
