#include "tools/leveretctl/commands/worker_options.h"

#include <boost/url/parse.hpp>
#include <cstring>
#include <set>

#include "common/config_file.h"
#include "common/utf8.h"
#include "tools/leveretctl/commands/commands.h"
#include "tools/leveretctl/times.h"
#include "tools/leveretctl/worker/job.h"

namespace leveret::ctl {
namespace {

std::chrono::milliseconds parse_timeout(const std::string& text) {
  const std::chrono::milliseconds timeout = parse_duration(text);
  if (timeout.count() == 0) throw std::invalid_argument("it must be above 0");
  return timeout;
}

std::string parse_web_url(const std::string& text) {
  const auto url = boost::urls::parse_uri(text);
  const bool is_web =
      url && (url->scheme_id() == boost::urls::scheme::http || url->scheme_id() == boost::urls::scheme::https) &&
      !url->encoded_host().empty();
  if (!is_web) throw std::invalid_argument("expected a URL that starts with http:// or https://");
  return text;
}

// Quotes, backslashes and a comment work as in a shell. Nothing is expanded.
std::vector<std::string> words_of(const std::string& line) {
  std::vector<std::string> words;
  bool is_in_word = false;
  char quote = 0;
  for (std::size_t at = 0; at < line.size() && (is_in_word || line[at] != '#'); ++at) {
    const char letter = line[at];
    const bool is_space = quote == 0 && (letter == ' ' || letter == '\t');
    if (!std::exchange(is_in_word, !is_space) && !is_space) words.emplace_back();
    const bool escapes = letter == '\\' && at + 1 < line.size() &&
                         (quote == 0 || (quote == '"' && std::strchr(R"("\$`)", line[at + 1]) != nullptr));
    if (letter == quote || (quote == 0 && (letter == '"' || letter == '\''))) {
      quote = quote == 0 ? letter : '\0';
    } else if (!is_space) {
      words.back() += escapes ? line[++at] : letter;
    }
  }
  if (quote != 0) throw std::runtime_error("command: a quote is not closed");
  return words;
}

// Settings before the first section are those of every worker.
WorkerOptions read_worker(const std::string& path, const std::vector<Setting>& settings, const Setting& heading) {
  WorkerOptions options;
  CLI::App app;
  add_worker_options(app, options);
  app.add_option("--queue", options.queue);
  add_parsed(app, "--command", options.command, words_of, "");
  std::size_t line = heading.line;
  try {
    options.queue = options.name = parse_worker_name(heading.section);
    std::set<std::pair<std::string, std::string>> seen;
    for (const Setting& setting : settings) {
      if (setting.name.empty() || (!setting.section.empty() && setting.section != heading.section)) continue;
      line = setting.line;
      CLI::Option* option = app.get_option_no_throw("--" + setting.name);
      if (option == nullptr || setting.name == "help")
        throw std::runtime_error("unknown setting '" + setting.name + "'");
      if (!seen.emplace(setting.section, setting.name).second)
        throw std::runtime_error("'" + setting.name + "' is set twice");
      option->clear();
      option->add_result(setting.value)->run_callback();
    }
    line = heading.line;
    check_worker(options);
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("{}:{}: {}", path, line, error.what()));
  }
  return options;
}

}  // namespace

std::string parse_worker_name(const std::string& text) {
  if (text.empty() || text.size() > 128 || !is_utf8(text))
    throw std::invalid_argument("a name is from 1 to 128 bytes of text");
  return text;
}

void add_worker_options(CLI::App& app, WorkerOptions& options) {
  add_parsed(app, "--http", options.url, parse_web_url, "POST each job to a URL")->type_name("URL");
  app.add_option("--http-ca", options.url_authorities, "Authorities to trust for that URL, in place of the system's")
      ->type_name("FILE");
  app.add_flag("--print", options.prints, "Print each job");
  add_parsed(app, "--concurrency", options.tuning.concurrency, parse_count<1, Tuning::most_concurrency>,
             "Jobs at a time; 1 if left out")
      ->type_name("N");
  add_parsed(app, "--rate", options.tuning.rate, parse_rate, "At most this many messages a second, such as 20 or 0.5")
      ->type_name("RATE");
  add_parsed(app, "--timeout", options.timeout, parse_timeout,
             "End a job, with its process group, after this long, and retry it")
      ->type_name("DURATION");
  add_parsed(app, "--batch", options.tuning.batch, parse_count<1, Tuning::largest_batch>,
             "Give each job up to this many messages, as a JSON array")
      ->type_name("N");
  add_parsed(app, "--batch-wait", options.batch_wait, parse_duration,
             "How long a batch waits to be filled; 1s if left out")
      ->type_name("DURATION");
  add_parsed(app, "--until", options.tuning.until, parse_time, "Stop at 18:30, at 2030-01-31T18:30:00Z, or after 45m")
      ->type_name("TIME");
  app.add_option("--reject-exit-code", options.reject_exit_codes,
                 "Exit codes that dead-letter at once, with commas between")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::Range(1, 255).description(""))
      ->type_name("CODES");
  const auto parse_heartbeat = [](const std::string& text) { return std::chrono::seconds(parse_count<1, 3600>(text)); };
  add_parsed(app, "--heartbeat", options.heartbeat, parse_heartbeat, "Seconds; 30 if left out")->type_name("N");
}

void check_worker(const WorkerOptions& options) {
  if (options.queue.empty()) throw std::runtime_error("a queue is needed");
  const std::array handlers{!options.command.empty(), !options.url.empty(), options.prints};
  if (std::ranges::count(handlers, true) != 1) throw std::runtime_error("give one of a command, --http and --print");
  if (!options.command.empty() && options.command.front() == input_placeholder)
    throw std::runtime_error("a message cannot be the command itself");
  if (!options.command.empty()) require_program(options.command.front());
  if (!options.url_authorities.empty()) check_tls_files({options.url_authorities});
}

std::vector<WorkerOptions> read_workers(const std::string& path) {
  const std::vector<Setting> settings = read_config_file(path, {.has_sections = true, .verbatim_setting = "command"});
  std::vector<WorkerOptions> workers;
  for (const Setting& setting : settings) {
    if (!setting.name.empty()) continue;
    if (std::ranges::count(workers, setting.section, &WorkerOptions::name) > 0)
      throw std::runtime_error(
          fmt::format("{}:{}: there is already a worker named '{}'", path, setting.line, setting.section));
    workers.push_back(read_worker(path, settings, setting));
  }
  if (workers.empty()) throw std::runtime_error(path + " has no worker: each starts with a line such as [name]");
  return workers;
}

}  // namespace leveret::ctl
