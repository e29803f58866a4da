#include "server/load_definitions.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/asio/post.hpp>

#include "common/text_file.h"
#include "server/broker/log.h"
#include "server/definitions/import.h"
#include "server/definitions/parse.h"
#include "server/net/service_manager.h"

namespace leveret {
namespace {

constexpr std::size_t most_definitions_mebibytes = 64;
constexpr std::chrono::microseconds slice_time{400};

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

// Does not touch the broker, so any thread may call it.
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

void log_warnings(Broker& broker, const Options& options, const Import& import) {
  for (const std::string& warning : import.document().warnings)
    log::warning("{}: {}", options.definitions_file, warning);
  if (options.default_user_was_given && !broker.users().authenticate(options.default_user, options.default_password)) {
    log::warning("--default-user and --default-password change nothing: stored or imported users take their place");
  }
}

}  // namespace

void load_definitions(Broker& broker, const Options& options) {
  const std::unique_ptr<Import> import = prepare_import(broker, options, broker.is_blank());
  try {
    std::ignore = import->run_slice([] { return false; });
  } catch (const InvalidDefinitions& error) {
    throw naming_file(options, error);
  }
  log_warnings(broker, options, *import);
}

bool definitions_have_user(const Options& options, std::string_view name) {
  if (options.definitions_file.empty()) return false;
  const DefinitionsDocument document = parse_definitions(read_definitions_file(options.definitions_file));
  return std::ranges::any_of(document.users, [&](const auto& user) { return user.value.name == name; });
}

DefinitionsReloader::DefinitionsReloader(boost::asio::io_context& io, Broker& broker, const Options& options,
                                         std::function<void()> begin_work)
    : io_(io), broker_(broker), options_(options), begin_work_(std::move(begin_work)) {}

DefinitionsReloader::~DefinitionsReloader() = default;

void DefinitionsReloader::reload() {
  is_wanted_again_ = std::exchange(is_under_way_, true);
  if (is_wanted_again_) return;
  if (!helper_) helper_.emplace(1);
  boost::asio::post(*helper_, [this, is_blank = broker_.is_blank()] { read_file(is_blank); });
}

// Runs on the helper thread.
void DefinitionsReloader::read_file(bool is_blank) {
  try {
    import_ = prepare_import(broker_, options_, is_blank);
    schedule_slice();
  } catch (const InvalidDefinitions& error) {
    boost::asio::post(io_, [this, error] { fail(fmt::format("{}; nothing was changed", error.what())); });
  }
}

void DefinitionsReloader::schedule_slice() {
  boost::asio::post(io_, [this] { run_slice(); });
}

void DefinitionsReloader::run_slice() {
  const std::string& path = options_.definitions_file;
  if (broker_.is_stopping()) return log::warning("{}: the reload is unfinished, as the broker is stopping", path);
  begin_work_();
  const auto end = std::chrono::steady_clock::now() + slice_time;
  try {
    if (!import_->run_slice([end] { return std::chrono::steady_clock::now() >= end; })) {
      if (import_->is_ahead_of_disk()) return broker_.services().store.await(*this);
      return schedule_slice();
    }
  } catch (const IncompleteImport& error) {
    return fail(fmt::format("{}: {}", path, error.what()));
  } catch (const InvalidDefinitions& error) {
    return fail(fmt::format("{}: {}; nothing was changed", path, error.what()));
  }
  log_warnings(broker_, options_, *import_);
  log::info("reloaded the definitions from {}: {} entries", path, import_->document().entry_count());
  finish();
}

void DefinitionsReloader::fail(const std::string& outcome) {
  log::error("{}", outcome);
  finish();
}

// Freeing a large document takes longer than many slices.
void DefinitionsReloader::finish() {
  if (helper_) boost::asio::post(*helper_, [finished = std::move(import_)] {});
  is_under_way_ = false;
  if (is_wanted_again_) return reload();
  if (!broker_.is_stopping()) service_manager::report_ready();
}

}  // namespace leveret
