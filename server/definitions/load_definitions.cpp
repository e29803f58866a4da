#include "server/definitions/load_definitions.h"

#include <algorithm>
#include <fmt/core.h>

#include "common/text_file.h"
#include "server/base/log.h"
#include "server/definitions/import.h"
#include "server/definitions/parse.h"
#include "server/exchanges/built_in.h"

namespace leveret {
namespace {

constexpr std::size_t most_definitions_mebibytes = 64;

std::string read_definitions_file(const std::string& path) {
  try {
    return read_text_file(path, most_definitions_mebibytes);
  } catch (const std::runtime_error& error) {
    throw InvalidDefinitions(error.what());
  }
}

// As on RabbitMQ, definitions that bring their own users do not get a guest too.
void add_defaults(DefinitionsDocument& document, const Options& options) {
  document.prepend_default_host();
  if (document.users.empty() || options.default_user_was_given) {
    document.prepend_default_user(options.default_user, options.default_password);
  }
}

InvalidDefinitions naming_file(const Options& options, const InvalidDefinitions& error) {
  return InvalidDefinitions(fmt::format("{}: {}", options.definitions_file, error.what()));
}

}  // namespace

std::unique_ptr<Import> prepare_import(Broker& broker, const Options& options, bool is_blank) {
  const std::string& path = options.definitions_file;
  const std::string text = path.empty() ? "" : read_definitions_file(path);
  DefinitionsDocument document;
  try {
    if (!path.empty()) document = parse_definitions(text);
  } catch (const InvalidDefinitions& error) {
    throw naming_file(options, error);
  }
  if (is_blank) add_defaults(document, options);
  return std::make_unique<Import>(broker, std::move(document), Import::Settings());
}

void log_import_warnings(Broker& broker, const Options& options, const Import& import) {
  for (const std::string& warning : import.document().warnings)
    log::warning("{}: {}", options.definitions_file, warning);
  if (options.default_user_was_given && !broker.users().authenticate(options.default_user, options.default_password)) {
    log::warning("--default-user and --default-password change nothing: stored or imported users take their place");
  }
}

// The file may bind to a reserved exchange that it cannot declare. It is free to declare one of any other name.
void load_definitions(Broker& broker, const Options& options) {
  if (options.mqtt.is_on() && options.mqtt.exchange.starts_with("amq."))
    broker.provide_exchange(topic_cache(options.mqtt.exchange));
  const std::unique_ptr<Import> import = prepare_import(broker, options, broker.is_blank());
  try {
    std::ignore = import->run_slice([] { return false; });
  } catch (const InvalidDefinitions& error) {
    throw naming_file(options, error);
  }
  log_import_warnings(broker, options, *import);
}

bool definitions_have_user(const Options& options, std::string_view name) {
  if (options.definitions_file.empty()) return false;
  const DefinitionsDocument document = parse_definitions(read_definitions_file(options.definitions_file));
  return std::ranges::any_of(document.users, [&](const auto& user) { return user.value.name == name; });
}

}  // namespace leveret
