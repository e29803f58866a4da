#pragma once

#include <memory>

#include "server/broker/broker.h"
#include "server/config/options.h"

namespace leveret {

class Import;

// Gives a blank broker its default virtual host and user, imports the definitions file if there is one, and logs what
// it did. Throws InvalidDefinitions, naming the file and the place of each error, and then the broker is unchanged.
void load_definitions(Broker& broker, const Options& options);

// Whether there is a definitions file and it defines the named user. Throws InvalidDefinitions.
[[nodiscard]] bool definitions_have_user(const Options& options, std::string_view name);

// The first and last steps of load_definitions(), for an import that is run in slices. prepare_import() does not touch
// the broker, so any thread may call it.
[[nodiscard]] std::unique_ptr<Import> prepare_import(Broker& broker, const Options& options, bool is_blank);
void log_import_warnings(Broker& broker, const Options& options, const Import& import);

}  // namespace leveret
