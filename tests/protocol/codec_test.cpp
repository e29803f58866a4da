#include <gtest/gtest.h>

#include "protocol/error.h"
#include "protocol/method_codec.h"
#include "protocol/properties.h"
#include "protocol/whole_publish.h"
#include "tests/support/tables.h"

namespace leveret::test {
namespace {

using namespace protocol;
using namespace std::string_view_literals;

const char* failure_reading_table(std::string_view bytes) {
  Reader reader(bytes);
  std::ignore = read_bare_table(reader);
  return reader.failure();
}

Table nested_tables(int depth) {
  Table table;
  for (int level = 1; level < depth; ++level) {
    table = Table::build([&](FieldWriter& out) { out.name("t").table(table.view()); });
  }
  return table;
}

TEST(Writing, BytesOfEachShortSizeAreCopiedWholeAndNoFurther) {
  std::string source;
  for (char next = '0'; next < 'z'; source += next++) {
    std::string target(source.size() + 2, '.');
    Writer(&target[1]).bytes(source);
    EXPECT_EQ(target, '.' + source + '.');
  }
}

TEST(WholePublishes, OneThatIsCutShortOrHasAnyByteChangedIsNeverTakenForTheOriginal) {
  Buffer frames;
  write_method(frames, 1, BasicPublish{0, "x", "key", true});
  write_content_header(frames, 1, 4, "\x10\x00\x02"sv);
  write_body(frames, 1, "body", smallest_frame_max);
  const auto is_original = [&](std::string_view bytes) {
    const std::vector exact(bytes.begin(), bytes.end());  // So that a sanitizer sees a read past the end.
    const auto publish = WholePublish::parse({exact.data(), exact.size()}, 1, smallest_frame_max);
    return publish && publish->exchange == "x" && publish->routing_key == "key" && publish->mandatory &&
           publish->properties == "\x10\x00\x02"sv && publish->body == "body" && publish->size == frames.size();
  };
  ASSERT_TRUE(is_original(frames.view()));
  std::vector<std::size_t> ignored;
  for (std::size_t offset = 0; offset < frames.size(); ++offset) {
    EXPECT_FALSE(is_original(frames.view().substr(0, offset))) << offset;
    std::string changed(frames.view());
    changed[offset] ^= 2;
    if (is_original(changed)) ignored.push_back(offset);
  }
  // The method's reserved short, and the header's weight.
  EXPECT_EQ(ignored, (std::vector<std::size_t>{11, 12, 30, 31}));
}

TEST(MethodCodec, WritesTheBytesOfTheSpecification) {
  Buffer out;
  write_method(out, 5, QueueDeclare{.queue = "q", .durable = true, .auto_delete = true, .no_wait = true});
  EXPECT_EQ(out.view(), "\x01\x00\x05\x00\x00\x00\x0d\x00\x32\x00\x0a\x00\x00\x01q\x1a\x00\x00\x00\x00\xce"sv);
}

TEST(MethodCodec, ReadsBitsBetweenOtherFields) {
  Reader reader("\x01t\x00\x00\x00\x00\x00\x00\x01\x02\x01\x01x\x01k"sv);
  const auto deliver = read_method<BasicDeliver>(reader);
  EXPECT_TRUE(reader.ok());
  EXPECT_EQ(deliver.delivery_tag, 258U);
  EXPECT_TRUE(deliver.redelivered);
  EXPECT_EQ(deliver.routing_key, "k");
}

TEST(MethodCodec, FailsOnEveryTruncation) {
  Buffer out;
  write_method(out, 1, QueueBind{0, "queue", "exchange", "key", true, table_of({{"a", 1}}).view()});
  const std::string_view arguments = parse_frame(out.view(), 4096).frame.payload.substr(4);
  for (std::size_t size = 0; size <= arguments.size(); ++size) {
    Reader reader(arguments.substr(0, size));
    std::ignore = read_method<QueueBind>(reader);
    EXPECT_EQ(reader.ok(), size == arguments.size()) << size;
  }
}

TEST(Frames, AWrongSizeOrTypeIsSeenBeforeThePayloadComes) {
  EXPECT_EQ(parse_frame("\x01\x00\x00\xff\xff\xff\xff"sv, 4096).status, FrameStatus::too_large);
  EXPECT_EQ(parse_frame("\x09\x00\x00\x00\x00\x00\x10"sv, 4096).status, FrameStatus::unknown_type);
  EXPECT_EQ(parse_frame("\x01\x00\x00\x00\x00\x00\x10"sv, 4096).status, FrameStatus::incomplete);
  EXPECT_EQ(parse_frame("\x08\x00\x00\x00\x00\x00\x00\x00"sv, 4096).status, FrameStatus::bad_end);
}

TEST(FieldTables, IntegersOfAnyWidthAreEquivalent) {
  const FieldValue minus_one{FieldType::int8, "\xff"};
  EXPECT_TRUE(equivalent(minus_one, {FieldType::int32, "\xff\xff\xff\xff"}));
  EXPECT_FALSE(equivalent(minus_one, {FieldType::uint8, "\xff"}));
  EXPECT_FALSE(equivalent(minus_one, {FieldType::text, "\xff"}));
}

TEST(FieldTables, MalformedOnesNameTheirFault) {
  EXPECT_STREQ(failure_reading_table("\x01kZ"), "a table holds a field of unknown type");
  EXPECT_STREQ(failure_reading_table("\x01kI\x01"), "it ends too soon");
  EXPECT_STREQ(failure_reading_table("\x01kA\x00\x00\x00\x01I"sv), "it ends too soon");
}

TEST(FieldTables, NestingIsLimited) {
  EXPECT_EQ(failure_reading_table(nested_tables(max_table_depth).view().bytes()), nullptr);
  EXPECT_STREQ(failure_reading_table(nested_tables(max_table_depth + 1).view().bytes()),
               "tables are nested deeper than the limit of 100");
}

TEST(Properties, AreWrittenAsTheyWereRead) {
  const auto bytes =
      "\xb9\x40\x04text\x00\x00\x00\x03\x01kV\x02\x09\x03"
      "100\x00\x00\x00\x00\x00\x00\x00\x07"sv;
  Reader reader(bytes);
  const Properties properties = Properties::read(reader);
  EXPECT_TRUE(reader.ok());
  EXPECT_TRUE(properties.persistent());
  EXPECT_EQ(properties[Property::expiration], "100");
  Buffer out;
  properties.write(out);
  EXPECT_EQ(out.view(), bytes);
}

TEST(Properties, UnknownFlagsAndTrailingBytesAreRefused) {
  for (const std::string_view bytes : {"\x00\x01"sv, "\x00\x00x"sv, "\x80\x00"sv}) {
    Reader reader(bytes);
    std::ignore = Properties::read(reader);
    EXPECT_FALSE(reader.ok());
  }
}

TEST(Errors, LongTextIsCutBetweenCharacters) {
  const ProtocolError error{ReplyCode::not_found, std::string(254, 'a') + "é"};
  EXPECT_EQ(error.short_text(), std::string(254, 'a'));
}

TEST(Buffers, KeepTheirBytesThroughGrowthAndSliding) {
  Buffer buffer;
  std::string expected;
  for (std::size_t round = 0; round < 500; ++round) {
    const std::string piece(round * 7 % 300, static_cast<char>(round));
    buffer.append(piece);
    expected += piece;
    const std::size_t count = std::min(expected.size(), round * 13 % 310);
    buffer.consume(count);
    expected.erase(0, count);
    ASSERT_EQ(buffer.view(), expected);
  }
}

}  // namespace
}  // namespace leveret::test
