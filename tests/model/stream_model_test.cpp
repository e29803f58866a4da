#include <fmt/core.h>
#include <gtest/gtest.h>
#include <random>
#include <rapidcheck/gtest.h>

#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

// Appends to a stream on a disk that stalls and loses power, while readers start anywhere and acknowledge when they
// please. Whatever offset a reader sees, it sees the message that has that offset for good.
class StreamRun {
 public:
  explicit StreamRun(std::uint64_t seed) : random_(seed), is_bounded_(one_in(3)) {
    Fields arguments{{"x-queue-type", "stream"}};
    if (is_bounded_) arguments.emplace_back("x-max-length-bytes", 3000);
    publisher_.declare_queue("s", arguments);
  }

  void step() {
    if (const std::size_t choice = below(100); choice < 35) {
      publish();
    } else if (choice < 55) {
      start_reader();
    } else if (choice < 80) {
      read(below(4));
    } else if (choice < 90) {
      broker_.advance(Milliseconds(below(1500)));
    } else if (choice < 94) {
      read(SIZE_MAX);
      broker_.restart();
      readers_.clear();
    } else {
      const std::size_t synced = log_.size();
      broker_.hold_disk();
      publish();
      log_.resize(synced);
      read(SIZE_MAX);
      broker_.crash();
      readers_.clear();
    }
  }

  void finish() {
    read(SIZE_MAX);
    for (const auto& [tag, reader] : readers_) RC_ASSERT(is_bounded_ || next_wanted(reader) >= log_.size());
    publisher_.call<QueueDeleteOk>(QueueDelete{.queue = "s"});
    RC_ASSERT(disk_.data_bytes() == 0U);
    RC_ASSERT(broker_.core().paging().block_cache.bytes() == 0U);
  }

 private:
  struct Logged {
    std::string body;
    bool is_red = false;
    TimePoint time;
  };
  struct Reader {
    std::size_t next = 0;
    bool wants_only_red = false;
  };

  std::size_t below(std::size_t limit) { return random_() % limit; }
  bool one_in(std::size_t count) { return below(count) == 0; }

  void publish() {
    Buffer frames;
    for (std::size_t count = one_in(2) ? 1 : below(40); count > 0; --count) {
      log_.push_back({std::to_string(random_()) + std::string(one_in(20) ? 700 : 0, 'x'), one_in(3), broker_.now()});
      PublishOptions options{.persistent = one_in(2)};
      if (log_.back().is_red) options.headers = {{"x-stream-filter-value", "red"}};
      frames.append(publisher_.publish_frames("", "s", log_.back().body, options).view());
    }
    publisher_.send_bytes(frames.view());
  }

  void start_reader() {
    Reader reader{below(log_.size() + 5), one_in(3)};
    Fields arguments{{"x-stream-offset", static_cast<std::int64_t>(reader.next)}};
    if (one_in(3)) {
      const std::chrono::seconds interval(1 + below(3));
      arguments = {{"x-stream-offset", fmt::format("{}s", interval.count())}};
      reader.next = static_cast<std::size_t>(
          std::ranges::lower_bound(log_, broker_.now() - interval, {}, &Logged::time) - log_.begin());
    }
    if (reader.wants_only_red) arguments.emplace_back("x-stream-filter", "red");
    const std::string tag = std::to_string(readers_.size());
    readers_[tag] = reader;
    consumer_.set_prefetch(static_cast<std::uint16_t>(1 + below(30)));
    consumer_.consume("s", false, tag, arguments);
  }

  [[nodiscard]] std::size_t next_wanted(Reader reader) const {
    while (reader.next < log_.size() && reader.wants_only_red && !log_[reader.next].is_red) ++reader.next;
    return reader.next;
  }

  void read(std::size_t rounds) {
    for (; rounds > 0 && !readers_.empty(); --rounds) {
      const std::vector<Received> deliveries = consumer_.take_deliveries();
      if (deliveries.empty()) return;
      for (const Received& message : deliveries) {
        Reader& reader = readers_.at(message.consumer);
        const std::size_t offset = std::stoul(message.header("x-stream-offset"));
        RC_ASSERT(offset == next_wanted(reader) || (is_bounded_ && offset > next_wanted(reader)));
        RC_ASSERT(offset < log_.size());
        RC_ASSERT(message.body == log_[offset].body);
        reader.next = offset + 1;
      }
      consumer_.ack(deliveries.back().tag, true);
    }
  }

  std::mt19937_64 random_;
  bool is_bounded_;
  MemoryDatabase disk_;
  TestBroker broker_{disk_, tiny_limits()};
  TestClient publisher_{broker_};
  TestClient consumer_{broker_};
  std::vector<Logged> log_;
  std::map<std::string, Reader> readers_;
};

RC_GTEST_PROP(Model, AStreamsOffsetNamesOneMessageForGood, ()) {
  StreamRun run(*rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint64_t>())));
  for (int step = 0; step < 50; ++step) run.step();
  run.finish();
}

}  // namespace
}  // namespace leveret::test
