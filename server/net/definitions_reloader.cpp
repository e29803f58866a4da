#include "server/net/definitions_reloader.h"

#include <boost/asio/post.hpp>
#include <fmt/core.h>

#include "server/base/log.h"
#include "server/definitions/import.h"
#include "server/definitions/load_definitions.h"
#include "server/net/service_manager.h"

namespace leveret {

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
    boost::asio::post(io_,
                      lifetime_.guard([this, error] { fail(fmt::format("{}; nothing was changed", error.what())); }));
  }
}

void DefinitionsReloader::schedule_slice() {
  boost::asio::post(io_, lifetime_.guard([this] { run_slice(); }));
}

void DefinitionsReloader::run_slice() {
  const std::string& path = options_.definitions_file;
  if (broker_.is_stopping()) return log::warning("{}: the reload is unfinished, as the broker is stopping", path);
  begin_work_();
  constexpr std::chrono::microseconds slice_time{400};
  const auto end = std::chrono::steady_clock::now() + slice_time;
  const log::Actor actor{"(definitions file)", ""};
  const EventSink::ActorScope acting(broker_.events(), actor);
  try {
    if (!import_->run_slice([end] { return std::chrono::steady_clock::now() >= end; })) {
      if (import_->is_ahead_of_disk()) return broker_.store().await(*this);
      return schedule_slice();
    }
  } catch (const IncompleteImport& error) {
    return fail(fmt::format("{}: {}", path, error.what()));
  } catch (const InvalidDefinitions& error) {
    return fail(fmt::format("{}: {}; nothing was changed", path, error.what()));
  }
  log_import_warnings(broker_, options_, *import_);
  log::info("reloaded the definitions from {}: {} entries", path, import_->document().entry_count());
  finish();
}

void DefinitionsReloader::fail(const std::string& outcome) {
  log::error("{}", outcome);
  finish();
}

// The import is freed on the helper thread, because freeing a large document takes longer than many slices.
void DefinitionsReloader::finish() {
  if (helper_) boost::asio::post(*helper_, [finished = std::move(import_)] {});
  is_under_way_ = false;
  if (is_wanted_again_) return reload();
  if (!broker_.is_stopping()) service_manager::report_ready();
}

}  // namespace leveret
