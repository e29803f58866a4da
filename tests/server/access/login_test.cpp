#include "server/amqp/sasl.h"
#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

using Logins = Scenario;

struct GuestsCertificate final : Transport {
  void wake() override {}
  [[nodiscard]] std::string certificate_name() const override { return "guest"; }
};

TEST_F(Logins, GuestNeedsLoopbackWithoutAPasswordToo) {
  GuestsCertificate transport;
  broker.amqp().anonymous_user = "guest";
  for (const char* mechanism : {"EXTERNAL", "ANONYMOUS"}) {
    ConnectionContext visitor(broker.core(), broker.amqp(), transport, Peer{});
    EXPECT_THAT(sasl::Login(visitor).attempt(mechanism, "").value_or(ProtocolError{}).text,
                HasSubstr("only connect via localhost"));
    EXPECT_EQ(visitor.user, nullptr);
    visitor.peer.admits_guest = true;
    EXPECT_FALSE(sasl::Login(visitor).attempt(mechanism, ""));
    EXPECT_EQ(visitor.user, broker.core().users().find("guest"));
  }
}

TEST(PasswordHashes, AnMd5HashVerifiesItsPasswordAlone) {
  // The salt is "salt".
  constexpr std::string_view encoded = "c2FsdJbLXbmFs2wf0FGbcUeGAUs=";
  const PasswordHash hash = PasswordHash::decode("md5", encoded).value_or(PasswordHash());
  EXPECT_TRUE(hash.verifies("thistle"));
  EXPECT_FALSE(hash.verifies("thistles"));
  EXPECT_FALSE(PasswordHash::decode("sha256", encoded));
}

}  // namespace
}  // namespace leveret::test
