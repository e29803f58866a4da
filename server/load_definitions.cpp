#include "server/load_definitions.h"

#include <fmt/core.h>

#include "common/text_file.h"
#include "server/broker/log.h"
#include "server/definitions/import.h"
#include "server/definitions/parse.h"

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

}  // namespace

void load_definitions(Broker& broker, const Options& options) {
  const std::string& path = options.definitions_file;
  const std::string text = path.empty() ? "" : read_definitions_file(path);
  try {
    DefinitionsDocument document;
    if (!path.empty()) document = parse_definitions(text);
    if (broker.is_blank()) add_defaults(document, options);
    import_definitions(broker, document);
    for (const std::string& warning : document.warnings) log::warning("{}: {}", path, warning);
  } catch (const InvalidDefinitions& error) {
    throw InvalidDefinitions(fmt::format("{}: {}", path, error.what()));
  }
  if (options.default_user_was_given && !broker.users().authenticate(options.default_user, options.default_password)) {
    log::warning("--default-user and --default-password change nothing: stored or imported users take their place");
  }
}

}  // namespace leveret
