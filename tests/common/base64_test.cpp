#include "common/base64.h"

#include <gtest/gtest.h>

namespace leveret::test {
namespace {

TEST(Base64, EachLengthOfPaddingGoesThereAndBack) {
  for (const auto& [bytes, text] : {std::pair<std::string, std::string>{"", ""},
                                    {"f", "Zg=="},
                                    {"fo", "Zm8="},
                                    {"foo", "Zm9v"},
                                    {std::string("\xFF\0", 2), "/wA="}}) {
    EXPECT_EQ(to_base64(bytes), text);
    EXPECT_EQ(from_base64(text), bytes);
  }
}

TEST(Base64, AnythingElseIsRefused) {
  for (const char* text : {"Zg", "Zg=", "Z===", "====", "Zg==Zg==", "Z=g=", "Zm9!", "    Zm9v", "Zm9v\r\n\r\n",
                           "Zm9v----", " Zm9", "Zm9\xC3"})
    EXPECT_EQ(from_base64(text), std::nullopt) << text;
}

}  // namespace
}  // namespace leveret::test
