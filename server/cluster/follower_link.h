#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "server/cluster/context.h"
#include "server/cluster/round.h"
#include "server/cluster/transfer.h"

namespace leveret::cluster {

// The leader's end of a link to one follower: how far that follower has got, and whether it is keeping up.
class FollowerLink {
 public:
  enum class Stage : std::uint8_t {
    awaiting_hello,
    greeted,  // The leader has yet to admit or refuse it.
    behind,   // It is between two transfers.
    copying,  // It is in a transfer, and the leader does not wait for it.
    joining,  // It is in its last transfer, and the leader waits for it.
    live,     // It has every confirmed commit, and gets each new round.
    refused,
    closed,
  };

  // `on_progress` is called after each message, and when the link closes by itself.
  FollowerLink(Context& context, const Round& round, std::unique_ptr<Link> link, std::function<void()> on_progress);

  [[nodiscard]] Stage stage() const { return stage_; }
  [[nodiscard]] bool is_admitted() const { return stage_ >= Stage::behind && stage_ <= Stage::live; }
  [[nodiscard]] bool is_awaited() const { return stage_ == Stage::joining || stage_ == Stage::live; }
  [[nodiscard]] const Hello& hello() const { return hello_; }
  [[nodiscard]] DiskId disk() const { return hello_.disk; }
  [[nodiscard]] const CommitHeader& last_commit() const { return last_commit_; }
  [[nodiscard]] bool has_acknowledged_round() const { return stage_ == Stage::live && acknowledged_ == round_.number; }
  // Whether its last transfer was so short that waiting for the next would hardly hold up publishers.
  [[nodiscard]] bool has_kept_pace() const { return has_kept_pace_; }
  [[nodiscard]] bool is_silent() const;
  // Whether the open round has waited too long for it, or the next one would.
  [[nodiscard]] bool is_late() const;

  void admit() { stage_ = Stage::behind; }
  void refuse(const std::string& reason);
  // Starts a transfer. If `may_join`, and a whole copy is not needed, it is the last.
  void catch_up(bool may_join);
  // Sends the open round, unless the follower has it or is not ready for it.
  void send_round();
  void send_heartbeat(const Frame& heartbeat);
  void close(const std::string& cause);
  void tick();

 private:
  void handle(Message message);
  void finish_transfer();

  Context& context_;
  const Round& round_;
  std::unique_ptr<Link> link_;
  std::function<void()> on_progress_;
  Stage stage_ = Stage::awaiting_hello;
  Hello hello_;
  CommitHeader last_commit_;
  std::optional<Transfer> transfer_;
  CommitHeader transfer_target_;
  bool has_kept_pace_ = false;
  std::uint64_t sent_ = 0;  // The last round that it has been sent, by itself or within a transfer.
  std::uint64_t acknowledged_ = 0;
  Milliseconds heard_at_;
  Milliseconds transfer_started_at_{};
  Milliseconds piece_acknowledged_at_{};
};

}  // namespace leveret::cluster
