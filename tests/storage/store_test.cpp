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

TEST_F(StoreTest, AReplicatedStoreWritesNothingByItself) {
  Store store(disk, {}, Store::Mode::replicated);
  EXPECT_FALSE(disk.read(RunRecord::key).has_value());
  commit(store);
  EXPECT_TRUE(disk.read(RunRecord::key).has_value());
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

TEST_F(StoreTest, ReadsFindTheLastChangeInALongCommit) {
  Store store(disk);
  for (const char* round : {"first", "second"}) {
    for (Id id = 0; id < 200'000; ++id) {
      store.put({Space::page_chunk, id}, round);
      ASSERT_EQ(store.read({Space::page_chunk, id / 2}, store.open_commit()).bytes, round);
    }
  }
  store.erase({Space::page_chunk, 7});
  EXPECT_THROW(std::ignore = store.read({Space::page_chunk, 7}, store.open_commit()), Error);
  commit(store);
  store.put({Space::page_chunk, 1}, "third");
  commit(store);
  EXPECT_EQ(store.read({Space::page_chunk, 0}, store.open_commit()).bytes, "second");
  EXPECT_EQ(store.read({Space::page_chunk, 1}, store.open_commit()).bytes, "third");
}

TEST_F(StoreTest, EachCommitEndsWithTheNextIndex) {
  for (std::uint64_t run = 0; run < 3; ++run) {
    Store store(disk);
    store.put({Space::queue, 1}, "queue");
    const Commit& commit = *store.cut();
    ASSERT_EQ(commit.changes.back().key, CommitRecord::key);
    EXPECT_EQ(CommitRecord::decode(commit.changes.back().value.value_or(Value()).bytes).index, 2 * run + 2);
    disk.write(commit);
  }
}

TEST_F(StoreTest, IdsThatFillTheCounterAreNotReusedAndStillPredateACrash) {
  for (const bool crashes : {false, true}) {
    Store store(disk);
    std::ignore = store.take_ids((Id{1} << id_counter_bits) - 1);
    std::ignore = store.next_id();
    const Id carried = store.next_id();
    if (!crashes) store.mark_clean_stop();
    commit(store);

    Store next(disk);
    const Id later = next.next_id();
    EXPECT_GT(later, carried);
    EXPECT_EQ(next.predates_crash(carried), crashes);
    EXPECT_FALSE(next.predates_crash(later));
  }
}

constexpr std::chrono::sys_days some_day{std::chrono::year(2030) / 1 / 1};

TEST_F(StoreTest, RevisionsRiseWhateverTheClockSays) {
  using std::chrono::years;
  std::uint64_t last = 0;
  for (const int step : {0, 0, -1, -60, 1, 27, 100, 0}) {
    Store store(disk, some_day + years(step));
    const std::uint64_t first = store.next_revision();
    EXPECT_GT(first, last);
    EXPECT_TRUE(last == 0 || store.revision_predates_crash(last));
    EXPECT_FALSE(store.revision_predates_crash(first));
    for (int count = 0; count < 1000; ++count) last = store.next_revision();
    EXPECT_LT(last, std::uint64_t{1} << 53U);
  }
}

TEST_F(StoreTest, RevisionsThatOutranTheClockAreNotReusedAfterACrash) {
  Store store(disk, some_day);
  std::uint64_t last = 0;
  for (int count = 0; count < 1'000'000; ++count) {
    last = store.next_revision();
    store.sync_now();
  }
  EXPECT_GT(Store(disk, some_day + std::chrono::milliseconds(50)).next_revision(), last);
}

TEST_F(StoreTest, TwoStartsOnOneBackupDifferEvenIfTheClockIsBehindIt) {
  std::ignore = Store(disk, some_day + std::chrono::years(1));
  MemoryDatabase copy = disk;
  EXPECT_GT(Store(copy, some_day + std::chrono::seconds(1)).next_revision(),
            Store(disk, some_day).next_revision() + 1'000'000);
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
