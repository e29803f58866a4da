#include "storage/backup.h"

#include <fmt/format.h>

#include "storage/data_directory.h"
#include "storage/error.h"

namespace leveret::storage {

void write_backup(Database& database, const std::filesystem::path& path) {
  const std::filesystem::path partial = path.string() + ".partial";
  if (std::filesystem::exists(partial)) throw Error(fmt::format("{} is in the way", partial.string()));
  try {
    DataDirectory directory(partial);
    database.copy_to(directory.database_path());
    directory.write_format();
    directory.rename(path);
  } catch (const Error&) {
    std::error_code already_gone;
    std::filesystem::remove_all(partial, already_gone);
    throw;
  }
}

bool is_backup(const std::filesystem::path& path) {
  std::error_code unreadable;
  return path.extension() != ".partial" && std::filesystem::is_regular_file(path / format_file, unreadable);
}

}  // namespace leveret::storage
