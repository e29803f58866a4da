#include "storage/store.h"

#include <gtest/gtest.h>

#include "storage/blob_store.h"
#include "storage/page_format.h"
#include "tests/support/memory_database.h"

namespace leveret::test {
namespace {

using namespace storage;

class StoreTest : public testing::Test {
 protected:
  void commit(Store& store) {
    disk.write(*store.cut());
    store.committed();
  }

  MemoryDatabase disk;
};

TEST_F(StoreTest, ReadsSeeCommitsThatAreNotYetSynced) {
  Store store(disk);
  const Key key{Space::page_chunk, 1};
  store.put(key, "first");
  const CommitNumber first = store.open_commit();
  const Commit* writing = store.cut();
  EXPECT_EQ(store.read(key, first).bytes, "first");
  store.put(key, "second");
  EXPECT_EQ(store.read(key, store.open_commit()).bytes, "second");

  EXPECT_FALSE(store.can_cut());
  EXPECT_FALSE(store.is_synced(first));
  disk.write(*writing);
  store.committed();
  EXPECT_TRUE(store.is_synced(first));
  EXPECT_FALSE(store.is_synced(store.open_commit()));
}

TEST_F(StoreTest, IdsAreNotReusedAfterACrash) {
  const Id before = Store(disk).next_id();
  Store store(disk);
  EXPECT_GT(store.next_id(), before);
}

TEST_F(StoreTest, ACrashIsRememberedThroughLaterCleanStops) {
  const Id before_crash = Store(disk).next_id();
  Store second(disk);
  const Id after_crash = second.next_id();
  second.mark_clean_stop();
  commit(second);

  const Store third(disk);
  EXPECT_TRUE(third.predates_crash(before_crash));
  EXPECT_FALSE(third.predates_crash(after_crash));
}

TEST_F(StoreTest, ABlobGoesWithItsLastReference) {
  Store store(disk);
  BlobStore blobs(store);
  std::string value(600'000, 'x');
  value[300'000] = 'y';
  const Id blob = blobs.put(Value::of(value));
  blobs.retain(blob);
  blobs.release(blob);
  commit(store);
  std::string read(blobs.size_of(blob), '\0');
  blobs.read(blob, read);
  EXPECT_EQ(read, value);

  blobs.release(blob);
  commit(store);
  EXPECT_EQ(disk.data_bytes(), 0U);
}

TEST(PageFormat, AStateSurvivesEncodingAndEveryTruncationIsAnError) {
  PageState state{3,
                  512,
                  2,
                  400,
                  {},
                  1ULL << 40U,
                  1'800'000'000'000'000,
                  false,
                  77,
                  {0, 9},
                  {{1'800'000'000'000'001, 70'000, 511}}};
  state.live.insert(0);
  state.live.insert(511);
  const std::string bytes = state.encode();
  EXPECT_EQ(PageState::decode(bytes), state);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW(std::ignore = PageState::decode(bytes.substr(0, size)), Error);
  }
}

TEST(Keys, SortAsTheirMembersDo) {
  const auto bytes = [](const Key& key) { return std::string(key.encode().data(), Key::encoded_size); };
  const Key low{Space::page_chunk, 255, 1U << 20U, 9};
  EXPECT_EQ(Key::decode(bytes(low)), low);
  EXPECT_LT(bytes(low), bytes({Space::page_chunk, 256}));
}

}  // namespace
}  // namespace leveret::test
