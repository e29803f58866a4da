#include "storage/data_directory.h"

#include <fstream>
#include <gmock/gmock.h>

#include "common/temporary_folder.h"
#include "storage/backup.h"
#include "storage/error.h"
#include "storage/rocks_database.h"

namespace leveret::test {
namespace {

using namespace storage;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(DataDirectory, HasOneUserAtATime) {
  const TemporaryFolder folder;
  const auto open = [&] { const DataDirectory again(folder.path()); };
  {
    const DataDirectory first(folder.path());
    EXPECT_THAT(open, ThrowsMessage<Error>(HasSubstr("is locked")));
  }
  EXPECT_NO_THROW(open());
}

TEST(DataDirectory, ANewerFormatIsRefusedAndLeftUntouched) {
  const TemporaryFolder folder;
  std::ofstream(folder.path() / "FORMAT") << "leveret 99\n";
  EXPECT_THAT([&] { const DataDirectory newer(folder.path()); }, ThrowsMessage<Error>(HasSubstr("format version 99")));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(RocksDatabase, IsNeverCreatedInPlaceOfOneThatIsLost) {
  for (const char* lost : {"db/CURRENT", "db"}) {
    const TemporaryFolder folder;
    const auto open = [&] {
      DataDirectory directory(folder.path());
      std::ignore = open_rocks_database(directory);
    };
    open();
    std::filesystem::remove_all(folder.path() / lost);
    const char* cause = std::string_view(lost) == "db" ? "lost its db folder" : "CURRENT";
    EXPECT_THAT(open, ThrowsMessage<Error>(HasSubstr(cause)));
    EXPECT_THAT(open, ThrowsMessage<Error>(HasSubstr(cause)));
  }
}

TEST(RocksDatabase, KeepsCommitsAcrossReopening) {
  const TemporaryFolder folder;
  DataDirectory directory(folder.path());
  const Key kept{Space::queue, 1};
  const Key erased{Space::queue, 2};
  open_rocks_database(directory)->write(
      {{{kept, Value::of("a")}, {erased, Value::of("b")}, {erased, {}}, {{Space::run}, Value::of("c")}}});

  std::vector<Key> found;
  open_rocks_database(directory)->scan(KeyRange::of(Space::queue), [&](const Key& key, std::string_view value) {
    EXPECT_EQ(value, "a");
    found.push_back(key);
  });
  EXPECT_EQ(found, std::vector{kept});
}

constexpr Key label_key{Space::queue, 1};

void write_label(DataDirectory& directory, const std::string& label) {
  open_rocks_database(directory)->write({{{label_key, Value::of(label)}}});
}

std::string label_of(DataDirectory& directory) {
  return std::string(open_rocks_database(directory)->read(label_key).value_or(Value()).bytes);
}

TEST(RocksDatabase, ASnapshotKeepsItsStateUntilTheDatabaseCloses) {
  const TemporaryFolder folder;
  DataDirectory directory(folder.path());
  write_label(directory, "old");
  auto database = open_rocks_database(directory);
  const auto snapshot = database->snapshot();
  database->write({{{label_key, {}}, {{Space::queue, 2}, Value::of("new")}}});

  std::vector<std::string> found;
  snapshot->scan(KeyRange::all(), [&](const Key&, std::string_view value) {
    found.emplace_back(value);
    return true;
  });
  EXPECT_THAT(found, testing::ElementsAre("old"));
  database.reset();
  EXPECT_THAT([&] { std::ignore = snapshot->read(label_key); }, ThrowsMessage<Error>(HasSubstr("it closed")));
}

TEST(DataDirectory, ABackupDoesNotTakeTheDiskId) {
  const TemporaryFolder folder;
  DataDirectory directory(folder.path() / "data");
  write_label(directory, "kept");
  directory.write_disk_id(0xFEED);
  write_backup(*open_rocks_database(directory), folder.path() / "backup");

  DataDirectory backup(folder.path() / "backup");
  EXPECT_EQ(label_of(backup), "kept");
  EXPECT_EQ(backup.disk_id(), 0U);
  EXPECT_EQ(directory.disk_id(), 0xFEEDU);
  EXPECT_TRUE(directory.forget_disk_id());
  EXPECT_FALSE(directory.forget_disk_id());
}

TEST(DataDirectory, ADiskIdThatCannotBeOpenedIsNotTakenForNone) {
  const TemporaryFolder folder;
  DataDirectory directory(folder.path());
  write_label(directory, "kept");
  std::filesystem::create_symlink("DISK", folder.path() / "db/DISK");
  EXPECT_THAT([&] { return directory.disk_id(); }, ThrowsMessage<Error>(HasSubstr("cannot read the disk id")));
}

TEST(DataDirectory, ACrashWhileReplacingTheDatabaseLeavesOneOfThemWhole) {
  for (const bool has_new_one_arrived : {false, true}) {
    const TemporaryFolder folder;
    {
      DataDirectory directory(folder.path());
      write_label(directory, "old");
      DataDirectory incoming(directory.incoming_path());
      write_label(incoming, "new");
      std::filesystem::rename(directory.database_path(), folder.path() / "db.replaced");
      if (has_new_one_arrived) incoming.give_database_to(directory);
    }
    DataDirectory directory(folder.path());
    EXPECT_EQ(label_of(directory), has_new_one_arrived ? "new" : "old");
    EXPECT_FALSE(std::filesystem::exists(folder.path() / "db.replaced"));
  }
}

}  // namespace
}  // namespace leveret::test
