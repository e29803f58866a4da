#include <curl/curl.h>
#include <fcntl.h>
#include <span>
#include <unistd.h>

#include "common/version.h"
#include "tools/leveretctl/commands/commands.h"
#include "tools/leveretctl/times.h"

namespace leveret::ctl {
namespace {

constexpr int usage_status = 2;

void add_common_options(CLI::App& app, Context& context) {
  app.set_version_flag("--version", fmt::format("leveretctl {}", version));
  app.add_option("--uri", context.uri, "The broker; amqp://guest:guest@127.0.0.1:5672 if left out")
      ->envname("LEVERET_URI")
      ->type_name("URI");
  app.add_option("--api", context.api_uri, "Its HTTP address; the broker is asked if left out")
      ->envname("LEVERET_API")
      ->type_name("URL");
  app.add_option("--vhost", context.chosen_vhost, "The virtual host, in place of the URI's")
      ->type_name("NAME")
      ->check([](const std::string& name) { return name.empty() ? "must not be empty" : ""; });
  add_parsed(app, "--api-timeout", context.api_timeout, parse_duration,
             "How long the HTTP API may be silent; 30s if left out, and 0 for ever")
      ->type_name("DURATION");
  app.add_option("--tls-ca", context.tls.authorities, "Authorities to trust, in place of the system's")
      ->type_name("FILE");
  CLI::Option* certificate = app.add_option("--tls-cert", context.tls.certificate,
                                            "A client certificate; with no password, it is the AMQP login")
                                 ->type_name("FILE");
  app.add_option("--tls-key", context.tls.key, "Its private key, unless that is in the same file")
      ->type_name("FILE")
      ->needs(certificate);
  app.add_flag("--json", context.wants_json, "Print JSON: one document, or for a series of messages, one to a line");
}

// The deepest command that the line names, as it would be typed.
std::string chosen_command(const CLI::App& app) {
  const auto chosen = app.get_subcommands();
  return app.get_name() + (chosen.empty() ? "" : ' ' + chosen_command(*chosen.front()));
}

// The names that may follow, if the line ends at a group of commands.
std::vector<std::string> missing_choices(const CLI::App& app) {
  if (const auto chosen = app.get_subcommands(); !chosen.empty()) return missing_choices(*chosen.front());
  std::vector<std::string> names;
  for (const CLI::App* choice : app.get_subcommands({})) names.push_back(choice->get_name());
  return names;
}

std::string usage_mistake(const CLI::App& app, const CLI::ParseError& error) {
  std::vector<std::string> unknown = app.remaining(true);
  std::erase(unknown, "--");
  const std::vector<std::string> choices = missing_choices(app);
  const std::string expected = fmt::format("expected one of {}", fmt::join(choices, ", "));
  if (!unknown.empty()) {
    // An unknown option is not repeated whole, as it may be a mistyped --uri with its password.
    const std::string word = unknown.front().substr(0, unknown.front().find_first_of("=:"));
    return choices.empty() || word.starts_with('-') ? fmt::format("'{}' is not expected here", word)
                                                    : fmt::format("{}, not '{}'", expected, word);
  }
  return choices.empty() || dynamic_cast<const CLI::RequiredError*>(&error) == nullptr ? error.what() : expected;
}

// CLI11 takes it for the end of a command, and would drop it without a word.
void refuse_double_plus(std::span<const char* const> arguments) {
  for (const std::string_view argument : arguments) {
    if (argument == "--") return;
    if (argument == "++") throw CLI::ValidationError("'++' needs -- before it, or as an option's value, =");
  }
}

// A socket would otherwise get the number of one that is closed, and be read or written in its place. Each is opened
// the wrong way round, so that using it still fails.
void reserve_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(descriptor, F_GETFD) < 0) ::open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

int run(int argc, char** argv) {
  Context context;
  CLI::App app("Manages a Leveret broker, and sends and receives its messages", "leveretctl");
  app.fallthrough()->require_subcommand(1);
  app.footer("Every command takes the options of leveretctl --help, and has its own --help.");
  app.get_formatter()->column_width(34);
  add_common_options(app, context);
  for (const auto add :
       {add_status_command, add_object_commands, add_publish_command, add_consume_command, add_last_value_commands,
        add_token_command, add_queue_commands, add_failed_job_commands, add_tenant_commands, add_audit_command,
        add_trace_command, add_explain_command, add_export_commands, add_shovel_command, add_migrate_command,
        add_dump_commands, add_cluster_commands, add_work_command, add_workers_commands}) {
    add(app, context);
  }
  try {
    refuse_double_plus({argv, static_cast<std::size_t>(argc)});
    app.parse(argc, argv);
    return EXIT_SUCCESS;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    report(fmt::format("{}; see {} --help", usage_mistake(app, error), chosen_command(app)));
    return usage_status;
  }
}

}  // namespace
}  // namespace leveret::ctl

int main(int argc, char** argv) {
  try {
    leveret::ctl::reserve_standard_descriptors();
    curl_global_init(CURL_GLOBAL_DEFAULT);
    return leveret::ctl::run(argc, argv);
  } catch (const std::exception& error) {
    leveret::ctl::report(error.what());
    return EXIT_FAILURE;
  }
}
