#include "storage/backup.h"

#include "server/base/log.h"
#include "server/http/api/handlers.h"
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

}  // namespace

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
