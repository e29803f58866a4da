#include "server/base/audit_trail.h"

#include <gtest/gtest.h>

namespace leveret::test {
namespace {

TEST(AuditTrails, AFloodOfSignInsHidesNoChange) {
  AuditTrail trail;
  const log::Actor ann{"ann", "127.0.0.1:1"};
  trail.add(TimePoint(), "queue.deleted", &ann, {});
  for (std::size_t count = 0; count < 3 * AuditTrail::most_of_a_kind; ++count)
    trail.add(TimePoint(), "user.authentication.failure", nullptr, {});

  std::vector<std::string> events;
  for (const auto* entry = trail.before(UINT64_MAX); entry != nullptr; entry = trail.before(entry->number))
    events.push_back(entry->event);
  ASSERT_EQ(events.size(), AuditTrail::most_of_a_kind + 1);
  EXPECT_EQ(events.back(), "queue.deleted");
}

}  // namespace
}  // namespace leveret::test
