#include "tools/leveretctl/moving/shovel.h"

#include <algorithm>
#include <fmt/format.h>

#include "tools/leveretctl/moving/headers.h"
#include "tools/leveretctl/moving/sender.h"

namespace leveret::ctl {
namespace {

constexpr int deliveries_per_turn = 128;
// How long a stop waits for the next confirm.
constexpr std::chrono::seconds confirm_timeout_at_stop{5};

// The target is reached first, so that nothing is taken that has nowhere to go.
class RunningShovel {
 public:
  explicit RunningShovel(const Shovel& shovel)
      : shovel_(shovel), sender_(shovel.target, "leveretctl shovel"), reader_(shovel.source, "leveretctl shovel") {}

  void run(const OnMoved& on_moved) {
    while (!reader_.has_ended() || !sender_.held().empty()) {
      if (is_stop_requested()) reader_.stop();
      const bool has_taken = take();
      const std::vector<Sender::Ticket> arrived = sender_.advance();
      reader_.settle(arrived);
      if (!arrived.empty()) {
        last_progress_ = Clock::now();
        on_moved(arrived.size(), reader_.total());
      }
      if (sender_.held().empty()) reader_.reconnect_if_due();
      check_outage();
      if (!has_taken && arrived.empty() && (!reader_.has_ended() || !sender_.held().empty()))
        wait_for_input({reader_.descriptor(), sender_.descriptor()}, Clock::now() + moving_tick);
    }
    reader_.close();
  }

 private:
  bool take() {
    for (int taken = 0; taken < deliveries_per_turn; ++taken) {
      auto delivery = reader_.next();
      if (!delivery) return taken > 0;
      if (sender_.held().empty()) last_progress_ = Clock::now();
      if (shovel_.amend) shovel_.amend(delivery->message);
      warn_of_lost_address(delivery->message);
      sender_.add(delivery->tag, std::move(delivery->message));
    }
    return true;
  }

  void warn_of_lost_address(const RawMessage& message) {
    if (!sender_.lacks_tag_for_address() || !shovel_.target.needs_original_address(message) ||
        std::exchange(has_warned_of_address_, true))
      return;
    report(fmt::format("{}: messages arrive without their exchange and routing key; {}", shovel_.name,
                       impersonator_advice(sender_.broker())));
  }

  void check_outage() {
    const Outage& outage = sender_.outage() ? sender_.outage() : reader_.outage();
    const Clock::duration silence = Clock::now() - last_progress_;
    const bool is_stuck_at_stop = is_stop_requested() && !sender_.held().empty() && silence > confirm_timeout_at_stop;
    if (!outage.is_final() && !is_stuck_at_stop && (!shovel_.idle_timeout || silence < *shovel_.idle_timeout))
      return log_.note(outage);
    const std::string cause = outage ? outage.cause() : cause_of_silence(silence);
    if (holds_last_attempt()) {
      Outage lasting;
      lasting.begin(outage ? cause : "no confirm comes");
      return log_.note(lasting, "not giving up, since the source would drop a message for its delivery limit");
    }
    reader_.close();
    throw std::runtime_error(cause);
  }

  [[nodiscard]] std::string cause_of_silence(Clock::duration silence) const {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(silence).count();
    if (sender_.held().empty())
      return fmt::format(
          "the queue has given nothing for {} s, as when it has another, single active consumer, "
          "or is a stream with nothing after --offset",
          seconds);
    return fmt::format("{} has confirmed nothing for {} s", sender_.broker().host_and_port(), seconds);
  }

  [[nodiscard]] bool holds_last_attempt() const {
    return std::ranges::any_of(sender_.held(), [&](const auto& entry) {
      return std::cmp_greater_equal(header_of(entry.second, "x-delivery-count").as_integer().value_or(0),
                                    shovel_.delivery_limit);
    });
  }

  const Shovel& shovel_;
  Sender sender_;
  QueueReader reader_;
  OutageLog log_{shovel_.name};
  Clock::time_point last_progress_ = Clock::now();
  bool has_warned_of_address_ = false;
};

}  // namespace

void run_shovel(const Shovel& shovel, const OnMoved& on_moved) { RunningShovel(shovel).run(on_moved); }

}  // namespace leveret::ctl
