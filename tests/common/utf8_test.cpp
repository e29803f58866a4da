#include "common/utf8.h"

#include <gtest/gtest.h>

namespace leveret::test {
namespace {

TEST(Utf8, ThePrefixEndsAtTheFirstInvalidSequence) {
  EXPECT_TRUE(is_utf8(""));
  EXPECT_TRUE(is_utf8("zoë 🐇"));
  for (const char* invalid : {"\xFF", "\x80", "\xC3", "\xC0\xAF", "\xED\xA0\x80", "\xF4\x90\x80\x80"})
    EXPECT_EQ(utf8_prefix_size(std::string("zoë").append(invalid).append("z")), 4U);
}

TEST(Utf8, ACharacterThatIsCutShortIsToldFromAnInvalidOne) {
  EXPECT_TRUE(is_incomplete_character("\xF0\x9F\x90"));
  EXPECT_FALSE(is_incomplete_character("\xF0\x9Fz"));
  EXPECT_FALSE(is_incomplete_character("\xFF"));
}

}  // namespace

}  // namespace leveret::test
