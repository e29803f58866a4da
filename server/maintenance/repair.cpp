#include "server/maintenance/repair.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/log.h"
#include "server/broker/broker.h"
#include "server/exchanges/built_in.h"
#include "server/maintenance/repair_messages.h"
#include "server/maintenance/repaired_topology.h"
#include "server/net/system_clock.h"
#include "storage/salvage.h"

namespace leveret {
namespace {

using storage::DataDirectory;

void require_own_data_directory(const std::filesystem::path& path) {
  struct stat status{};
  if (::stat((path / storage::format_file).c_str(), &status) != 0) {
    throw storage::Error(fmt::format("cannot repair {}: {}: {}", path.string(), storage::format_file,
                                     std::generic_category().message(errno)));
  }
  if (status.st_uid != ::geteuid()) {
    throw storage::Error(
        fmt::format("run --repair as the user who owns {} (id {}), or the broker could not use the result",
                    path.string(), status.st_uid));
  }
}

// Returns the faults. Recovering a broker from the result shows that one will start on it.
std::vector<std::string> rebuild(const DataDirectory& damaged, DataDirectory& rebuilt, const Options& options) {
  const auto database = storage::open_rocks_database(rebuilt, options.database);
  std::vector<std::string> faults =
      storage::salvage(damaged.database_path(), *database, [](const std::string& text) { log::warning("{}", text); });
  storage::Store store(*database);
  RepairedTopology topology(store, faults);
  repair_messages(store, topology, faults);
  const Broker recovered(store, built_in_exchange_types(), options.limits, SystemClock().now());
  return faults;
}

std::filesystem::path unused_copy_path(const DataDirectory& directory) {
  for (int number = 1;; ++number) {
    std::filesystem::path path = directory.path() / fmt::format("before-repair-{}", number);
    if (!std::filesystem::exists(path)) return path;
  }
}

}  // namespace

// The damaged database is only read, and is moved aside only when its replacement is whole and synced.
void repair(const Options& options) {
  require_own_data_directory(options.data_directory);
  DataDirectory directory(options.data_directory);
  const std::filesystem::path workspace = directory.repair_path();
  if (std::filesystem::exists(directory.database_path())) {
    std::filesystem::remove_all(workspace);
    DataDirectory rebuilt(workspace);
    const std::vector<std::string> faults = rebuild(directory, rebuilt, options);
    if (faults.empty()) {
      std::filesystem::remove_all(workspace);
      return log::info("found no damage in {}, and changed nothing", directory.path().string());
    }
    for (const std::string& fault : faults) log::warning("{}", fault);
    DataDirectory copy(unused_copy_path(directory));
    copy.write_format();
    directory.write_format();
    directory.give_database_to(copy);
    log::info("kept the damaged database in {}", copy.path().string());
  } else if (!std::filesystem::exists(workspace / "db")) {
    throw storage::Error(fmt::format("cannot repair {}: its db folder is gone", directory.path().string()));
  }
  // A repair that was interrupted between the two moves goes on from here.
  DataDirectory(workspace).give_database_to(directory);
  std::filesystem::remove_all(workspace);
  log::info("repaired {}; where changes were lost, what they deleted or replaced may be back, users included",
            directory.path().string());
}

}  // namespace leveret
