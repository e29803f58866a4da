#include "server/amqp/channel/channel_table.h"

#include "server/base/log.h"
#include "server/clients/sign_in.h"

namespace leveret {
namespace {

using namespace protocol;

std::string_view name_of(FrameType type) {
  if (type == FrameType::method) return "method";
  return type == FrameType::header ? "content header" : "content body";
}

}  // namespace

std::optional<ConnectionError> ChannelTable::handle(const Frame& frame) {
  Reader arguments(frame.payload);
  const MethodId id = frame.type == FrameType::method ? arguments.integer<MethodId>() : BasicPublish::id;
  return deal_with(selected_ != nullptr ? handle_open(frame, id, arguments) : handle_not_open(id), id);
}

std::optional<ConnectionError> ChannelTable::take_publishes(std::string_view& input, std::size_t max_payload,
                                                            const Slice& slice) {
  if (selected_ == nullptr) return std::nullopt;
  return deal_with(selected_->take_publishes(input, max_payload, slice), BasicPublish::id);
}

std::optional<ConnectionError> ChannelTable::deal_with(MaybeError error, MethodId cause) {
  if (!error) [[likely]] {
    return std::nullopt;
  }
  if (error->closes_connection()) return ConnectionError{std::move(*error), cause};
  fail_selected(*error, cause);
  return std::nullopt;
}

void ChannelTable::fail(ChannelNumber number, const ProtocolError& error, MethodId cause) {
  switch_to(number);
  fail_selected(error, cause);
  connection_.transport.wake();  // The connection may have been blocked on a frame for this channel.
}

void ChannelTable::fail_selected(const ProtocolError& error, MethodId cause) {
  log::peer_warning("closing channel {} of {}: {}", selected_number_, connection_.peer.address, error.text);
  close_selected();
  connection_.outbox.send(selected_number_,
                          ChannelClose{static_cast<std::uint16_t>(error.code), error.short_text(), cause});
}

void ChannelTable::close_all() {
  for (const auto& [number, channel] : channels_) {
    if (channel) channel->close();
  }
  channels_.clear();
  selected_ = nullptr;
}

std::vector<ChannelNumber> ChannelTable::numbers() const {
  std::vector<ChannelNumber> open;
  for (const auto& [number, channel] : channels_) {
    if (channel) open.push_back(number);
  }
  std::ranges::sort(open);
  return open;
}

void ChannelTable::switch_to(ChannelNumber number) {
  flush();
  const auto found = channels_.find(number);
  selected_ = found != channels_.end() ? found->second.get() : nullptr;
  selected_number_ = number;
}

MaybeError ChannelTable::handle_open(const Frame& frame, MethodId id, Reader& arguments) {
  if (frame.type != selected_->expected_frame()) [[unlikely]] {
    return refuse(ReplyCode::unexpected_frame, "expected {} frame, got {} frame instead",
                  name_of(selected_->expected_frame()), name_of(frame.type));
  }
  if (frame.type != FrameType::method) return selected_->handle_content(frame);
  if (!arguments.ok()) return refuse(ReplyCode::frame_error, "method frame is too short to name a method");
  switch (id) {
    case ChannelOpen::id: return refuse(ReplyCode::channel_error, "second 'channel.open' seen");
    case ChannelClose::id:
      close_selected();
      connection_.frame_is_unfinished = connection_.closing_jobs.has_value();
      return connection_.frame_is_unfinished ? std::nullopt : handle_not_open(id);
    case ChannelCloseOk::id: return std::nullopt;
    default: break;
  }
  if (class_of(id) == class_of(ConnectionOpen::id)) {
    return refuse(ReplyCode::command_invalid, "connection method {}.{} on channel {}", class_of(id), method_of(id),
                  selected_number_);
  }
  return selected_->handle_method(id, arguments);
}

// When both sides close at once, the client's close-ok may come after the channel is forgotten.
MaybeError ChannelTable::handle_not_open(MethodId id) {
  if (id == ChannelClose::id || id == ChannelCloseOk::id) {
    if (id == ChannelClose::id) connection_.outbox.send(selected_number_, ChannelCloseOk{});
    channels_.erase(selected_number_);
    return std::nullopt;
  }
  if (channels_.contains(selected_number_)) {
    connection_.broker.scheduler().count_work(1);
    return std::nullopt;
  }
  if (id != ChannelOpen::id) return refuse(ReplyCode::channel_error, "expected 'channel.open'");
  if (auto error = check_channel_limit(connection_)) return error;
  selected_ = (channels_[selected_number_] =
                   std::make_unique<Channel>(connection_, static_cast<ChannelOwner&>(*this), selected_number_))
                  .get();
  connection_.outbox.send(selected_number_, ChannelOpenOk{});
  return std::nullopt;
}

void ChannelTable::close_selected() {
  const JobNumber before = connection_.broker.jobs().last_started();
  std::exchange(selected_, nullptr)->close();
  connection_.await_closing_jobs(before);
  channels_[selected_number_].reset();
}

}  // namespace leveret
