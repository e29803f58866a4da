#include "tools/leveretctl/moving/cache_copy.h"

#include <algorithm>
#include <deque>
#include <fmt/format.h>
#include <map>
#include <set>

#include "tools/leveretctl/fields.h"
#include "tools/leveretctl/moving/bookmark.h"
#include "tools/leveretctl/moving/headers.h"
#include "tools/leveretctl/moving/sender.h"

namespace leveret::ctl {
namespace {

constexpr std::chrono::seconds bookmark_interval{1};

bool has_flag(const RawMessage& message, std::string_view header) {
  return header_of(message, header).as_boolean() == true;
}

void check_cache(const Address& broker, const std::string& cache, const std::vector<std::string>& keys) {
  if (!AmqpLink(broker).is_to_leveret()) {
    throw std::runtime_error(
        fmt::format("{} is not Leveret; shovel from its exchange, with --from-exchange", broker.host_and_port()));
  }
  const bool has_pattern =
      std::ranges::any_of(keys, [](const std::string& key) { return key.find_first_of("*#") != std::string::npos; });
  if (cache_matches_topics(broker, cache) == Answer::no && has_pattern) {
    throw std::runtime_error(fmt::format("exchange '{}' at {} lacks x-lvc-match=topic; name each key with --key", cache,
                                         broker.host_and_port()));
  }
}

std::set<std::string> keys_in_cache(AmqpLink& link, const std::string& cache, const std::string& pattern) {
  link.subscribe(cache, pattern, {}, {{"x-lvc-snapshot", "only"}, {"x-lvc-end-marker", true}});
  std::set<std::string> keys;
  while (true) {
    auto delivery = link.await_raw(Clock::now() + 2 * moving_heartbeat);
    if (!delivery) throw LinkError(fmt::format("the keys of exchange '{}' did not all come", cache));
    if (has_flag(delivery->message, "x-lvc-snapshot-end")) return keys;
    keys.insert(std::move(delivery->message.routing_key));
  }
}

// What a copy remembers from one pair of connections to the next.
struct CopyState {
  bool must_start_over = false;
  bool has_revisions = true;
  bool has_started = false;
  Clock::time_point last_progress = Clock::now();
  Outage outage;
};

// Copies until something fails. Sending a change again could put it after a later one, so the next session asks the
// source for everything since the bookmark instead.
class CopySession {
 public:
  CopySession(const CacheCopy& copy, CopyState& state)
      : copy_(copy),
        state_(state),
        sender_(copy.target, "leveretctl shovel"),
        bookmark_(sender_.broker(), fmt::format("{} {}", target_name(), fmt::join(copy.keys, " ")),
                  fmt::format("{} {} {}", copy.broker.host_and_port(), copy.broker.vhost, copy.cache)) {
    subscribe(starting_revision());
  }

  void run(const OnMoved& on_moved) {
    state_.has_started = true;
    while (!is_finished()) {
      const bool has_taken = take();
      const std::size_t arrived = sender_.advance().size();
      if (arrived > 0) on_moved(arrived, 0);
      if (sender_.outage()) {
        move_bookmark();
        if (sender_.outage().is_final()) throw std::runtime_error(sender_.outage().cause());
        throw LinkError(sender_.outage().cause());
      }
      if (arrived > 0) state_.last_progress = Clock::now();
      if (is_live() && sender_.held().empty()) state_.outage.end();
      if (copy_.idle_timeout && Clock::now() > state_.last_progress + *copy_.idle_timeout)
        throw LinkError("nothing is confirmed");
      if (Clock::now() >= next_bookmark_) move_bookmark();
      if (!has_taken && arrived == 0)
        wait_for_input({is_taking() ? source_->descriptor() : -1, sender_.descriptor()}, Clock::now() + moving_tick);
    }
    move_bookmark();
  }

 private:
  [[nodiscard]] std::string target_name() const { return copy_.target.name.value_or(""); }
  [[nodiscard]] bool is_live() const { return ended_snapshots_ == copy_.keys.size(); }
  [[nodiscard]] bool wants_more() const { return !is_stop_requested() && !(copy_.is_backlog_only && is_live()); }
  [[nodiscard]] bool is_taking() const { return wants_more() && !sender_.is_full(); }
  [[nodiscard]] bool is_finished() const {
    return !wants_more() && (sender_.held().empty() ||
                             (is_stop_requested() && Clock::now() > state_.last_progress + std::chrono::seconds(5)));
  }

  // An empty target may have been declared again since its bookmark was written.
  std::int64_t starting_revision() {
    AmqpLink link(sender_.broker());
    bool is_empty = true;
    for (const std::string& pattern : copy_.keys) {
      keys_before_[pattern] = keys_in_cache(link, target_name(), pattern);
      is_empty &= keys_before_[pattern].empty();
    }
    const std::optional<std::int64_t> saved = bookmark_.read();
    if (!is_empty && !state_.must_start_over) {
      if (saved) return *saved;
      throw std::runtime_error(fmt::format(
          "exchange '{}' at {} has values that did not come from this source with this choice of keys; --overwrite "
          "replaces or deletes those that match",
          target_name(), sender_.broker().host_and_port()));
    }
    bookmark_.reset();
    state_.must_start_over = false;
    return 0;
  }

  void subscribe(std::int64_t since) {
    json::object arguments{{"x-lvc-end-marker", true}};
    // The target is ahead of the bookmark, perhaps by updates that a crash of the source has undone.
    if (state_.has_revisions) arguments.insert({{"x-lvc-since", since}, {"x-lvc-reset-after-crash", true}});
    source_ = std::make_unique<AmqpLink>(copy_.broker, "leveretctl shovel", moving_heartbeat);
    const std::string queue = source_->declare_own_queue();
    try {
      for (const std::string& pattern : copy_.keys) source_->bind(queue, copy_.cache, pattern, arguments);
    } catch (const LinkError& error) {
      if (error.code != AMQP_PRECONDITION_FAILED || !std::exchange(state_.has_revisions, false)) throw;
      report(fmt::format("exchange '{}' has no revisions, so each connection copies all of it", copy_.cache));
      return subscribe(0);
    }
    source_->consume_without_acknowledging(queue);
    if (!state_.has_revisions) reset_patterns_.insert(copy_.keys.begin(), copy_.keys.end());
  }

  bool take() {
    bool has_taken = false;
    for (int turn = 0; turn < 128 && is_taking(); ++turn) {
      auto delivery = source_->receive_raw();
      if (!delivery) break;
      has_taken = true;
      if (is_live() && sender_.held().empty()) state_.last_progress = Clock::now();
      handle(std::move(delivery->message));
    }
    return has_taken;
  }

  void handle(RawMessage message) {
    // Such a message is no value, so it must not save a key of that name from being deleted after a reset.
    if (header_of(message, "x-lvc-op").as_text() == "pass") return;
    const auto revision = header_of(message, "x-lvc-revision").as_integer();
    const bool is_reset = has_flag(message, "x-lvc-reset");
    if (is_reset || has_flag(message, "x-lvc-snapshot-end")) {
      // A cache that feeds the source sends markers too.
      if (message.exchange != copy_.cache) return;
      if (is_reset) {
        reset_patterns_.insert(message.routing_key);
      } else if (++ended_snapshots_ == copy_.keys.size()) {
        delete_vanished_keys();
      }
    } else {
      if (!is_live()) {
        for (auto& [pattern, keys] : keys_before_) keys.erase(message.routing_key);
      }
      // A live update is sent once for all its CC keys, and so must set them all. A snapshot has each key by itself.
      if (has_flag(message, "x-lvc-replay")) rename_header(message.properties, "CC", "x-original-cc");
      remove_headers(message.properties, {"x-lvc-replay", "x-lvc-revision", "x-lvc-reason"});
      sender_.add(++last_ticket_, std::move(message));
    }
    // A snapshot is not in the order of revisions, so resuming from within one would skip changes.
    if (is_live() && revision && state_.has_revisions) resume_points_.push_back({last_ticket_, *revision});
  }

  // A reset's snapshot has no deletes: a key that it lacks has gone.
  void delete_vanished_keys() {
    const std::string deletion = encode_properties({{"delivery_mode", 2}, {"headers", {{"x-lvc-op", "delete"}}}});
    for (const std::string& pattern : reset_patterns_) {
      for (const std::string& key : keys_before_[pattern]) sender_.add(++last_ticket_, {"", key, deletion});
    }
    keys_before_.clear();
  }

  void move_bookmark() {
    const Sender::Ticket oldest_held = sender_.held().empty() ? no_limit : sender_.held().begin()->first;
    std::optional<std::int64_t> revision;
    for (; !resume_points_.empty() && resume_points_.front().ticket < oldest_held; resume_points_.pop_front())
      revision = resume_points_.front().revision;
    if (revision) bookmark_.write(*revision);
    bookmark_.keep_alive();
    next_bookmark_ = Clock::now() + bookmark_interval;
  }

  // Once every message up to the ticket has arrived, the target has every change up to the revision.
  struct ResumePoint {
    Sender::Ticket ticket;
    std::int64_t revision;
  };

  const CacheCopy& copy_;
  CopyState& state_;
  Sender sender_;
  Bookmark bookmark_;
  std::unique_ptr<AmqpLink> source_;
  // For each pattern, the keys that the target had and the source has not mentioned yet.
  std::map<std::string, std::set<std::string>> keys_before_;
  std::set<std::string> reset_patterns_;
  std::size_t ended_snapshots_ = 0;
  Sender::Ticket last_ticket_ = 0;
  std::deque<ResumePoint> resume_points_;
  Clock::time_point next_bookmark_;
};

}  // namespace

void run_cache_copy(const CacheCopy& copy, const OnMoved& on_moved) {
  check_cache(copy.broker, copy.cache, copy.keys);
  check_cache(copy.target.brokers.front(), copy.target.name.value_or(""), copy.keys);
  CopyState state{.must_start_over = copy.overwrites};
  OutageLog log(copy.cache);
  while (!is_stop_requested()) {
    try {
      return CopySession(copy, state).run(on_moved);
    } catch (const LinkError& error) {
      if (is_stop_requested()) return;
      const bool has_waited_enough = copy.idle_timeout && Clock::now() > state.last_progress + *copy.idle_timeout;
      if (!state.has_started || error.code == AMQP_ACCESS_REFUSED || has_waited_enough) throw;
      state.outage.begin(error.what());
    }
    log.note(state.outage);
    state.outage.await_retry();
  }
}

}  // namespace leveret::ctl
