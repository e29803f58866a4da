#include "server/mqtt/outbox.h"

#include <algorithm>

namespace leveret::mqtt {

[[gnu::noinline]] void Outbox::prepare() {
  if (bytes_.capacity() == 0) bytes_ = pool_.take();
  transport_.wake();
}

void Outbox::append_body(const MessagePtr& message) {
  stops_.push_back({.position = consumed_ + bytes_.size(), .message = message});
  body_bytes_ += message->body_size();
}

void Outbox::hold_until_synced() {
  const storage::CommitNumber commit = store_.open_commit();
  if (!stops_.empty() && stops_.back().commit == commit) return;
  stops_.push_back({consumed_ + bytes_.size(), commit});
  store_.await(*this);
}

void Outbox::on_sync() {
  std::erase_if(stops_, [this](const Stop& stop) { return !stop.message && store_.is_synced(stop.commit); });
  if (std::ranges::any_of(stops_, [](const Stop& stop) { return !stop.message; })) store_.await(*this);
  transport_.wake();
}

bool Outbox::is_ready() const { return is_at_stop() ? stops_.front().message != nullptr : !bytes_.empty(); }

std::string_view Outbox::front() {
  if (stops_.empty()) return bytes_.view();
  if (!is_at_stop()) return bytes_.view().substr(0, stops_.front().position - consumed_);
  return stops_.front().message->body_start(body_sent_ + congested_bytes).substr(body_sent_);
}

void Outbox::consume(std::size_t count) {
  if (count == 0) return;
  if (!is_at_stop()) {
    bytes_.consume(count);
    consumed_ += count;
    if (bytes_.empty()) pool_.give_back(std::move(bytes_));
    return;
  }
  body_sent_ += count;
  if (body_sent_ < stops_.front().message->body_size()) return;
  stops_.erase(stops_.begin());
  body_bytes_ -= std::exchange(body_sent_, 0);
}

}  // namespace leveret::mqtt
