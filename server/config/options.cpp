#include "server/config/options.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <charconv>
#include <fmt/format.h>
#include <optional>
#include <ranges>
#include <set>
#include <span>
#include <unistd.h>

#include "common/config_file.h"
#include "common/version.h"
#include "protocol/wire.h"
#include "server/config/cluster_parser.h"
#include "server/config/origins.h"
#include "server/config/setting.h"

namespace leveret {
namespace {

constexpr std::size_t largest_message_limit = 1U << 30U;
constexpr std::size_t largest_size = 1'000'000'000'000'000'000;

std::optional<std::size_t> parse_size(const std::string& text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  const std::string unit = boost::to_lower_copy(boost::trim_copy(std::string(end)));
  for (const std::string prefix : {"", "k", "m", "g", "t"}) {
    if (unit == prefix || unit == prefix + "b" || unit == prefix + "ib") {
      const bool fits = error == std::errc() && number >= 0 && number <= static_cast<double>(largest_size);
      return fits ? std::optional(static_cast<std::size_t>(number)) : std::nullopt;
    }
    number *= 1024;
  }
  return std::nullopt;
}

std::string require_short_name(const std::string& value) {
  return value.size() > protocol::max_short_string ? "longer than the limit of 255 bytes" : "";
}

CLI::Option* add_size(CLI::App& app, const std::string& name, std::size_t& bytes, std::size_t least, std::size_t most,
                      const char* help) {
  const auto require_size = [least, most](std::string& value) -> std::string {
    const auto size = parse_size(value);
    if (!size || size < least || size > most) {
      return fmt::format("'{}' is not a size from {} to {} bytes, such as 4096 or 64MiB", value, least, most);
    }
    value = std::to_string(*size);
    return "";
  };
  return add_setting(app, name, bytes, "SIZE", help)->transform(CLI::Validator(require_size, ""));
}

// Letter case and spaces round the word do not matter. The first choice is the default.
template <typename T>
void add_choice(CLI::App& app, const std::string& name, T& value, std::vector<std::pair<std::string, T>> choices,
                const char* help) {
  const auto choose = [&value, name, choices](const std::string& given) {
    const auto found =
        std::ranges::find(choices, boost::to_lower_copy(boost::trim_copy(given)), &std::pair<std::string, T>::first);
    if (found == choices.end())
      throw CLI::ValidationError(
          "--" + name, fmt::format("'{}' is not one of {}", given, fmt::join(std::views::keys(choices), ", ")));
    value = found->second;
  };
  app.add_option_function<std::string>("--" + name, choose, help)
      ->envname(variable_for(name))
      ->type_name("WORD")
      ->default_str(choices.front().first)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

// The budgets make data go to disk long before the memory limit, so that a backlog alone never blocks publishers.
void fit_budgets_to_memory_limit(Options& options) {
  const std::size_t share = std::max<std::size_t>(options.memory_limit / 12, 1U << 20U);
  for (std::size_t* budget :
       {&options.limits.resident_queue_bytes, &options.limits.resident_value_bytes, &options.database.memtable_bytes}) {
    *budget = std::min(*budget, share);
  }
  options.limits.unfinished_bytes_in_alarm = share;
}

void check_tls(const Options& options) {
  const TlsOptions& tls = options.tls;
  if (tls.certificate_file.empty() != tls.key_file.empty())
    throw std::runtime_error("--tls-cert and --tls-key go together");
  if (tls.requires_client_certificate && tls.client_authority_file.empty()) {
    throw std::runtime_error("--tls-require-client-cert needs --tls-ca");
  }
  if (tls.certificate_file.empty() && (options.tls_only || options.https_port || !tls.client_authority_file.empty())) {
    throw std::runtime_error("--https-port, --tls-only and --tls-ca need --tls-cert and --tls-key");
  }
  if (tls.certificate_file.empty() && options.mqtt.tls_port)
    throw std::runtime_error("--mqtts-port needs --tls-cert and --tls-key");
  if (options.tls_only && options.mqtt.port)
    throw std::runtime_error("--tls-only forbids --mqtt-port; use --mqtts-port");
}

// CLI11 would repeat every argument that it does not know, and one may be a password.
void refuse_extras(const CLI::App& app) {
  const std::vector<std::string> extras = app.remaining();
  if (extras.empty()) return;
  if (!extras.front().starts_with("--")) throw std::runtime_error("an argument belongs to no option; see --help");
  const std::string& extra = extras.front();
  if (extra.starts_with("--default-password"))
    throw std::runtime_error("--default-password needs '=' before its value");
  throw std::runtime_error("unknown option " + extra.substr(0, extra.find_first_of("=: \t")));
}

// CLI11 would take the next option as a missing value, as when a shell variable is unset. It treats "--name=" the same.
void refuse_missing_values(const CLI::App& app, std::span<const char* const> arguments) {
  for (std::size_t at = 1; at < arguments.size(); ++at) {
    if (at + 1 < arguments.size() && !std::string_view(arguments[at + 1]).starts_with("--")) continue;
    std::string name = arguments[at];
    if (name.ends_with('=')) name.pop_back();
    const CLI::Option* option = name.starts_with("--") ? app.get_option_no_throw(name) : nullptr;
    if (option != nullptr && option->get_expected_min() > 0)
      throw std::runtime_error(option->get_name() + ": needs a value");
  }
}

void apply_config_file(CLI::App& app, const std::string& path) {
  std::set<std::string> seen;
  for (const auto& [line, name, value, section] : read_config_file(path)) {
    try {
      CLI::Option* option = app.get_option_no_throw("--" + name);
      // A line with only '=' after its name may be a password in base64, so the error does not quote it.
      if (option == nullptr && value.find_first_not_of('=') == std::string::npos)
        throw std::runtime_error("expected 'name = value'");
      if (option == nullptr || !option->get_configurable()) throw std::runtime_error("unknown setting '" + name + "'");
      if (!seen.insert(name).second) throw std::runtime_error("'" + name + "' is set twice");
      if (option->count() == 0) option->add_result(value)->run_callback();
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(fmt::format("{}:{}: {}", path, line, error.what()));
    }
  }
}

}  // namespace

std::variant<Options, TextToPrint> parse_options(int argc, const char* const* argv) {
  Options options;
  options.memory_limit = static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE) / 10 * 6);
  std::string data_directory = options.data_directory;
  std::string backup_directory;
  std::uint16_t https_port = 0;
  std::uint16_t mqtt_port = 0;
  std::uint16_t mqtts_port = 0;
  std::vector<std::string> cors_origins;
  std::string config_file;
  const CLI::Validator port = port_number();

  CLI::App app("Leveret, an AMQP 0-9-1 and MQTT broker with a last-value cache", "leveret");
  app.set_version_flag("--version", fmt::format("leveret {}\n", version));
  add_setting(app, "data-dir", data_directory, "DIR", "Where durable data is kept");
  add_setting(app, "backup-dir", backup_directory, "DIR", "The only place where backups may be written")
      ->default_str("DATA-DIR/backups");
  add_setting(app, "bind", options.bind_address, "ADDR", "Address to listen on");
  add_setting(app, "amqp-port", options.amqp_port, "N", "AMQP port; 0 picks a free one")->transform(port);
  add_setting(app, "amqps-port", options.amqps_port, "N", "AMQPS port, used with --tls-cert")->transform(port);
  add_setting(app, "http-port", options.http_port, "N", "HTTP port; 0 picks a free one")->transform(port);
  const auto add_optional_port = [&](const char* name, std::uint16_t& number, const char* help) {
    return add_setting(app, name, number, "N", help)->transform(port)->default_str("none");
  };
  const CLI::Option* https = add_optional_port("https-port", https_port, "HTTPS port, used with --tls-cert");
  const CLI::Option* mqtt = add_optional_port("mqtt-port", mqtt_port, "MQTT port, usually 1883; also opens /mqtt");
  const CLI::Option* mqtts = add_optional_port("mqtts-port", mqtts_port, "MQTT port for TLS, usually 8883; likewise");
  add_setting(app, "mqtt-exchange", options.mqtt.exchange, "NAME", "Exchange whose keys are MQTT's topics")
      ->check(require_short_name);
  add_setting(app, "cors-origin", cors_origins, "URL,...", "Other sites whose pages may read events or open /mqtt")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->allow_extra_args(false)
      ->default_str("none");
  add_setting(app, "tls-cert", options.tls.certificate_file, "FILE",
              "Certificate chain for the TLS ports, in PEM; read again on SIGHUP");
  add_setting(app, "tls-key", options.tls.key_file, "FILE", "Its private key");
  add_setting(app, "tls-ca", options.tls.client_authority_file, "FILE",
              "Authorities that client certificates are checked against");
  add_switch(app, "tls-require-client-cert", options.tls.requires_client_certificate,
             "Refuse a client that shows no certificate");
  add_switch(app, "tls-only", options.tls_only,
             "Open no plain AMQP or MQTT port, and serve only the health checks over HTTP");
  add_setting(app, "definitions", options.definitions_file, "FILE",
              "RabbitMQ definitions export to load; read again on SIGHUP");
  const CLI::Option* user =
      add_setting(app, "default-user", options.default_user, "NAME", "Administrator made on a first start")
          ->check(require_short_name);
  const CLI::Option* password =
      add_setting(app, "default-password", options.default_password, "TEXT", "That user's password");
  add_switch(app, "allow-remote-guest", options.allows_remote_guest, "Let guest log in from other machines");
  add_setting(app, "anonymous-user", options.anonymous_user, "NAME",
              "User for SASL ANONYMOUS, and MQTT with no user name")
      ->check(require_short_name);
  add_setting(app, "io-threads", options.io_threads, "N", "Threads that read, write and encrypt for the broker's own")
      ->transform(decimal("a number of threads", 0, 64));
  add_size(app, "max-message-size", options.limits.max_message_bytes, 1, largest_message_limit,
           "Largest message body, in bytes or as 64KiB, 128MiB");
  add_size(app, "memory-limit", options.memory_limit, 1, largest_size,
           "Resident memory at which publishers are blocked")
      ->default_str("60% of RAM");
  add_size(app, "disk-free-limit", options.disk_free_limit, 0, largest_size,
           "Free disk space under which publishers are blocked");
  add_switch(app, "suspend-expiry", options.limits.expiry_suspended,
             "Expire no message, so that a damaged queue can be purged");
  add_choice(app, "log-format", options.log_format, {{"text", log::Format::text}, {"json", log::Format::json}},
             "text, or json for one object on each line");
  add_choice(app, "log-level", options.log_level,
             {{"info", log::Level::info},
              {"debug", log::Level::debug},
              {"warning", log::Level::warning},
              {"error", log::Level::error}},
             "debug, info, warning or error; the audit log is at info");
  ClusterParser cluster(app);
  add_setting(app, "config", config_file, "FILE", "File of 'name = value' lines for the options above")
      ->configurable(false);
  // A task cannot be set by a variable or in the file, where it would keep the service from ever serving.
  const auto add_task = [&](const char* name, Options::Task task, const char* help) {
    return app.add_flag_callback(name, [&options, task] { options.task = task; }, help)->configurable(false);
  };
  CLI::Option* check = add_task("--check-config", Options::Task::check_config,
                                "Check the options and the files that they name, and exit");
  add_task("--repair", Options::Task::repair, "Save what can be read of a damaged data directory, and exit")
      ->excludes(check);

  app.allow_extras();
  refuse_missing_values(app, {argv, static_cast<std::size_t>(argc)});

  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return TextToPrint{app.help()};
  } catch (const CLI::CallForVersion& answer) {
    return TextToPrint{answer.what()};
  }
  refuse_extras(app);
  if (!config_file.empty()) apply_config_file(app, config_file);
  if (https->count() > 0) options.https_port = https_port;
  if (mqtt->count() > 0) options.mqtt.port = mqtt_port;
  if (mqtts->count() > 0) options.mqtt.tls_port = mqtts_port;
  options.cors_origins = read_origins(cors_origins);
  check_tls(options);
  if (options.default_user != "guest" && password->count() == 0)
    throw std::runtime_error("--default-user needs --default-password");
  options.cluster = cluster.finish();
  options.default_user_was_given = user->count() + password->count() > 0;
  options.data_directory = data_directory;
  options.backup_directory =
      backup_directory.empty() ? options.data_directory / "backups" : std::filesystem::path(backup_directory);
  fit_budgets_to_memory_limit(options);
  return options;
}

}  // namespace leveret
