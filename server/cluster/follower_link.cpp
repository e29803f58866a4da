#include "server/cluster/follower_link.h"

#include <algorithm>

namespace leveret::cluster {

FollowerLink::FollowerLink(Context& context, const Round& round, std::unique_ptr<Link> link,
                           std::function<void()> on_progress)
    : context_(context),
      round_(round),
      link_(std::move(link)),
      on_progress_(std::move(on_progress)),
      heard_at_(context.now) {
  link_->start({[this](Message message) {
                  handle(std::move(message));
                  on_progress_();
                },
                [this](const std::string& cause) {
                  close(cause);
                  on_progress_();
                }});
}

bool FollowerLink::is_silent() const {
  return context_.now - heard_at_ > round_.extend(context_.settings.follower_timeout());
}

// A follower's time starts when the leader's own write has ended, so a slow disk that they share drops nobody.
bool FollowerLink::is_late() const {
  if (is_silent()) return true;
  if (!round_.is_open || !round_.written_at || has_acknowledged_round()) return false;
  const Milliseconds since = std::max(*round_.written_at, transfer_started_at_);
  return context_.now - since > round_.extend(context_.settings.follower_timeout());
}

// The link stays open until it falls silent, so that the reason arrives.
void FollowerLink::refuse(const std::string& reason) {
  link_->send(encode(Refusal{reason}));
  stage_ = Stage::refused;
}

void FollowerLink::catch_up(bool may_join) {
  const KeyLog& log = context_.replica.log();
  auto differences = log.differences_from(hello_.recent);
  if (!differences) context_.info("sending node '{}' a whole copy of the data", hello_.node);
  stage_ = may_join && differences ? Stage::joining : Stage::copying;
  transfer_target_ = log.last();
  sent_ = round_.number;
  transfer_started_at_ = piece_acknowledged_at_ = context_.now;
  transfer_.emplace(context_, *link_, std::move(differences), [this](const std::string& failure) {
    close(failure);
    on_progress_();
  });
}

void FollowerLink::finish_transfer() {
  transfer_.reset();
  last_commit_ = transfer_target_;
  hello_.recent = {{transfer_target_}};
  has_kept_pace_ = context_.now - transfer_started_at_ <= context_.settings.follower_timeout() / 2;
  acknowledged_ = sent_;
  stage_ = stage_ == Stage::joining ? Stage::live : Stage::behind;
}

void FollowerLink::send_round() {
  if (stage_ != Stage::live || !round_.is_open || sent_ == round_.number) return;
  sent_ = round_.number;
  link_->send(round_.frame);
}

// Nothing piles up for a follower that is not reading. If it wakes, it answers the heartbeats that it already has.
// A follower that waits for the term's first round gets heartbeats too, or each end would take the other for silent.
void FollowerLink::send_heartbeat(const Frame& heartbeat) {
  if ((is_admitted() || stage_ == Stage::greeted) && !is_silent()) link_->send(heartbeat);
}

void FollowerLink::close(const std::string& cause) {
  if (is_admitted()) context_.warning("node '{}' no longer follows: {}", hello_.node, cause);
  stage_ = Stage::closed;
  transfer_.reset();
  link_.reset();
}

// A transfer keeps a snapshot, and so disk space, which a follower that has stopped must not hold for ever.
void FollowerLink::tick() {
  const Milliseconds timeout = context_.settings.disk_timeout();
  if (transfer_ && context_.now - piece_acknowledged_at_ > timeout) {
    close("it stopped taking its copy");
  } else if (!is_admitted() && is_silent()) {
    close("it is silent");
  }
}

void FollowerLink::handle(Message message) {
  heard_at_ = context_.now;
  if (auto* hello = std::get_if<Hello>(&message); hello != nullptr && stage_ == Stage::awaiting_hello) {
    hello_ = std::move(*hello);
    if (!hello_.recent.empty()) last_commit_ = hello_.recent.back().header;
    stage_ = Stage::greeted;
  } else if (const auto* ack = std::get_if<AppendAck>(&message); ack != nullptr && ack->round == round_.number) {
    acknowledged_ = ack->round;
    last_commit_ = round_.last_commit;
  } else if (std::holds_alternative<PieceAck>(message) && transfer_) {
    piece_acknowledged_at_ = context_.now;
    if (transfer_->on_piece_ack()) finish_transfer();
  } else if (!std::holds_alternative<HeartbeatAck>(message)) {
    close("it sent a message out of turn");
  }
}

}  // namespace leveret::cluster
