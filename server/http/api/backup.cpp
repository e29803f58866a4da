#include "storage/backup.h"

#include "server/base/log.h"
#include "server/http/api/handlers.h"
#include "server/http/json_text.h"
#include "server/http/listing.h"
#include "storage/error.h"

namespace leveret::http {
namespace {

namespace files = std::filesystem;

// Symbolic links are followed before the check, so that none leads out of the folder. Each ".." is resolved first,
// because in "absent/../link" weakly_canonical would stop following links at "absent".
files::path backup_path(const files::path& configured_folder, const std::string& asked) {
  const files::path folder = files::weakly_canonical(files::absolute(configured_folder));
  files::path path = files::weakly_canonical((folder / asked).lexically_normal());
  if (!path.has_filename()) path = path.parent_path();
  const files::path within = path.lexically_relative(folder);
  if (within.empty() || within == "." || *within.begin() == ".." || asked.find('\0') != std::string::npos) {
    throw bad_request("'{}' is not within the backup folder, {}; see --backup-dir", asked, folder.string());
  }
  if (files::exists(files::symlink_status(path))) throw bad_request("{} exists already", path.string());
  return path;
}

json::object backup_json(const std::string& name, const files::path& path) {
  std::uint64_t bytes = 0;
  for (const files::directory_entry& file : files::recursive_directory_iterator(path)) {
    if (file.is_regular_file()) bytes += file.file_size();
  }
  const auto written = std::chrono::file_clock::to_sys(files::last_write_time(path));
  return {{"name", name},
          {"path", path.string()},
          {"bytes", bytes},
          {"modified_at", to_json(std::chrono::floor<TimePoint::duration>(written))}};
}

}  // namespace

Task list_backups(Call& call) {
  Listing listing(call);
  std::map<std::string, json::object> backups;
  co_await call.run_on_helper([&] {
    try {
      const files::path folder = files::weakly_canonical(files::absolute(call.node.options.backup_directory));
      if (!files::exists(folder)) return;
      const auto options = files::directory_options::skip_permission_denied;
      for (files::recursive_directory_iterator entry(folder, options); entry != end(entry); ++entry) {
        if (!storage::is_backup(entry->path())) continue;
        entry.disable_recursion_pending();
        const std::string name = entry->path().lexically_relative(folder);
        backups[name] = backup_json(name, entry->path());
      }
    } catch (const files::filesystem_error& error) {
      throw Failure(Status::internal_server_error, "backups_unreadable",
                    fmt::format("cannot read {}: {}", error.path1().string(), error.code().message()));
    }
  });
  for (auto& backup : backups) listing.add(backup.first, [&] { return std::move(backup.second); });
  co_await listing.finish();
}

Task make_backup(Call& call) {
  const std::string asked = call.fields().text("path");
  files::path written;
  const std::function<void()> write = [&] {
    try {
      const files::path path = backup_path(call.node.options.backup_directory, asked);
      storage::write_backup(*call.node.database, path);
      written = path;
    } catch (const files::filesystem_error& error) {
      throw bad_request("cannot use '{}' for a backup: {}", asked, error.code().message());
    } catch (const storage::Error& error) {
      throw Failure(Status::internal_server_error, "backup_failed", error.what());
    }
  };
  co_await call.await_sync();
  try {
    co_await call.run_on_helper(write);
  } catch (const Failure& failure) {
    if (written.empty()) throw;
    log::info("backed up to {}", written.string());
    throw unavailable(fmt::format("{}, but the backup in {} is whole", failure.what(), written.string()));
  }
  log::info("backed up to {}", written.string());
  call.reply(json::object({{"path", written.string()}}), Status::created);
}

}  // namespace leveret::http
