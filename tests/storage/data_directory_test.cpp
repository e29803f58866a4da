#include "storage/data_directory.h"

#include <fstream>
#include <gmock/gmock.h>

#include "common/temporary_folder.h"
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

}  // namespace
}  // namespace leveret::test
