#include "storage/journal_format.h"

#include <array>
#include <gtest/gtest.h>
#include <random>
#include <tuple>
#include <vector>

namespace leveret::storage {
namespace {

JournalRecord random_record(std::mt19937_64& random) {
  using enum JournalRecord::Kind;
  const auto rarely = [&] { return random() % 8 == 0 ? random() >> random() % 64 : 0; };
  const std::string_view text = "some bytes to take keys and values from";
  JournalRecord record{text.substr(random() % text.size()), std::array{value, transient_value, erasure}[random() % 3]};
  if (record.kind == erasure) return record;
  record.revision = random() >> random() % 64;
  record.put_at = random() >> random() % 64;
  record.rank = rarely();
  record.deadline = rarely();
  record.attempts = static_cast<std::uint32_t>(rarely());
  record.value = text.substr(random() % (text.size() + 1));
  record.body_bytes = static_cast<std::uint32_t>(record.value.size());
  if (random() % 2 == 0) {
    record.properties = "properties";
  } else {
    record.blob = rarely();
    record.body_bytes = static_cast<std::uint32_t>(rarely());
  }
  return record;
}

TEST(JournalFormat, RecordsComeBackInOrderAndEachValueAlone) {
  std::mt19937_64 random(1);
  std::vector<JournalRecord> records;
  JournalWriter writer;
  while (records.size() < 1000) writer.write(records.emplace_back(random_record(random)));
  const std::string block = writer.finish();
  JournalReader reader(block);
  for (const JournalRecord& record : records) {
    const JournalRecord alone = JournalReader::read_alone(std::string_view(block).substr(reader.offset()));
    ASSERT_EQ(reader.read(), record);
    ASSERT_EQ(std::tie(alone.key, alone.properties, alone.value, alone.blob),
              std::tie(record.key, record.properties, record.value, record.blob));
  }
  EXPECT_TRUE(reader.done());
}

TEST(JournalFormat, APlainUpdateAddsSixBytesToItsKeyPropertiesAndBody) {
  JournalRecord record{.key = "key",
                       .revision = 1ULL << 50U,
                       .put_at = 1ULL << 50U,
                       .body_bytes = 4,
                       .value = "body",
                       .properties = "pp"};
  JournalWriter writer;
  writer.write(record);
  const std::size_t first = writer.bytes().size();
  ++record.revision;
  writer.write(record);
  EXPECT_EQ(writer.bytes().size() - first, 6U + 3 + 2 + 4);
}

TEST(JournalFormat, ABlockThatIsCutShortIsRefused) {
  JournalWriter writer;
  writer.write({.key = "key", .rank = 300, .body_bytes = 4, .value = "body", .properties = "pp"});
  const std::string block = writer.finish();
  for (std::size_t size = 1; size < block.size(); ++size)
    EXPECT_THROW(std::ignore = JournalReader::read_alone(std::string_view(block).substr(0, size)), Error) << size;
}

}  // namespace
}  // namespace leveret::storage
