#include <random>

#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

Limits limits_that_pack(std::size_t packed_pages) {
  Limits limits = tiny_limits();
  limits.packed_pages = packed_pages;
  return limits;
}

// Does seeded things to one long queue, and notes all that can be seen of it.
class LongQueue {
 public:
  LongQueue(std::size_t packed_pages, const Fields& arguments, unsigned seed)
      : broker_(disk_, limits_that_pack(packed_pages)), random_(seed) {
    client_.declare_queue("dead");
    client_.declare_queue("q", arguments);
  }

  [[nodiscard]] std::size_t page_bytes() { return broker_.core().paging().pager.page_bytes(); }

  Strings run() {
    for (int step = 0; step < 60; ++step) {
      take_step();
      seen_.push_back("count " + std::to_string(client_.message_count("q")));
    }
    client_.close_channel();
    for (const char* queue : {"q", "dead"}) std::ranges::copy(client_.drain(queue), std::back_inserter(seen_));
    EXPECT_EQ(page_bytes(), 0U);
    EXPECT_EQ(disk_.data_bytes(), 0U);
    return seen_;
  }

 private:
  void take_step() {
    switch (random_() % 12) {
      case 0: return get(true);
      case 1: return get(false);
      case 2: return client_.close_channel();
      case 3: return peek(false);
      case 4: return peek(true);
      case 5: return broker_.advance(Milliseconds(random_() % 300));
      case 6: return random_() % 2 == 0 ? broker_.restart() : broker_.crash();
      case 7:
        if (random_() % 4 == 0) client_.call<QueuePurgeOk>(QueuePurge{.queue = "q"});
        return;
      default: return publish();
    }
  }

  void publish() {
    PublishOptions options{.persistent = random_() % 4 != 0, .priority = random_() % 3};
    if (random_() % 4 == 0) options.expiration = std::to_string(1 + random_() % 900);
    Strings bodies(random_() % 100);
    for (std::string& body : bodies) body = std::to_string(++published_);
    client_.publish_each("q", bodies, options);
  }

  void get(bool no_ack) {
    for (auto count = random_() % 30; count > 0; --count) {
      if (const auto got = client_.get("q", no_ack)) seen_.push_back(got->body + (got->redelivered ? " again" : ""));
    }
  }

  void peek(bool removes) {
    Backlog& backlog = broker_.core().find_host("/")->find_queue("q")->backlog();
    PeekCursor cursor{.to_skip = random_() % (backlog.count() + 1)};
    std::vector<MessageId> ids;
    const auto take_one = [&](const PeekedMessage& peeked) {
      ids.push_back(peeked.id);
      return seen_.emplace_back(peeked.message->body()).empty();
    };
    // A commit between two steps lets the pages that were read be packed again.
    while (ids.size() < 40 && !backlog.peek(cursor, take_one)) client_.declare_queue(std::to_string(++published_));
    if (!removes || ids.empty()) return;
    ASSERT_TRUE(backlog.find(ids.front()).has_value());
    backlog.remove(ids.front());
    broker_.settle();
  }

  MemoryDatabase disk_;
  TestBroker broker_;
  TestClient client_{broker_};
  std::mt19937 random_;
  int published_ = 0;
  Strings seen_;
};

TEST(PackedPages, AQueueBehavesTheSameWithAndWithoutThem) {
  const Fields dead_letters{{"x-dead-letter-exchange", ""}, {"x-dead-letter-routing-key", "dead"}};
  const std::array<Fields::value_type, 5> kinds{{{"x-queue-type", "classic"},
                                                 {"x-queue-order", "lifo"},
                                                 {"x-max-priority", 2},
                                                 {"x-message-ttl", 700},
                                                 {"x-max-length", 300}}};
  for (unsigned seed = 0; seed < 20; ++seed) {
    Fields arguments = dead_letters;
    arguments.push_back(kinds.at(seed % kinds.size()));
    const Strings expected = LongQueue(0, arguments, seed).run();
    ASSERT_EQ(LongQueue(4, arguments, seed).run(), expected) << "seed " << seed;
  }
}

class Packing : public Scenario {
 protected:
  Packing() : Scenario(limits_that_pack(128)) { client.declare_queue("q"); }

  std::size_t page_bytes() { return broker.core().paging().pager.page_bytes(); }

  static constexpr int messages = 8000;
  static constexpr std::size_t unpacked_bytes = messages / 8 * sizeof(Page);
};

TEST_F(Packing, ALongQueuesPagesTakeATenthOfTheMemoryAlsoAfterACrashAndADeepPeek) {
  client.publish_each("q", numbers(0, messages));
  EXPECT_LT(page_bytes(), unpacked_bytes / 10);
  broker.crash();
  EXPECT_LT(page_bytes(), unpacked_bytes / 10);

  PeekCursor cursor{.to_skip = messages - 1};
  std::string last;
  EXPECT_FALSE(broker.core().find_host("/")->find_queue("q")->backlog().peek(
      cursor, [&](const PeekedMessage& peeked) { return (last = peeked.message->body()).empty(); }));
  EXPECT_EQ(last, std::to_string(messages - 1));
  EXPECT_LT(page_bytes(), unpacked_bytes / 4);
  client.declare_queue("makes a commit");
  EXPECT_LT(page_bytes(), unpacked_bytes / 10);
}

TEST_F(Packing, TransientMessagesArePackedToo) {
  client.publish_each("q", numbers(0, messages), {.persistent = false});
  EXPECT_LT(page_bytes(), unpacked_bytes / 10);
  EXPECT_EQ(client.drain("q"), numbers(0, messages));
}

}  // namespace
}  // namespace leveret::test
