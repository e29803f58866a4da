#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <memory>
#include <optional>

#include "server/amqp/channel/channel.h"

namespace leveret {

// An error that ends the connection, and the method that caused it.
struct ConnectionError {
  protocol::ProtocolError error;
  protocol::MethodId cause = 0;
};

// The channels of one connection: opens them, passes them their frames, and closes them.
class ChannelTable final : private ChannelOwner {
 public:
  explicit ChannelTable(ConnectionContext& connection) : connection_(connection) {}

  // Makes `number` the channel that frames go to. Returns false if that channel is paused.
  [[nodiscard]] bool select(protocol::ChannelNumber number) {
    if (number != selected_number_) switch_to(number);
    return selected_ == nullptr || !selected_->is_paused();
  }
  // A mistake that concerns only the channel closes the channel, and is not returned.
  [[nodiscard]] std::optional<ConnectionError> handle(const protocol::Frame& frame);
  // Takes any whole publishes for the selected channel from the start of `input`.
  [[nodiscard]] std::optional<ConnectionError> take_publishes(std::string_view& input, std::size_t max_payload,
                                                              const Slice& slice);
  // Ends a run of frames.
  void flush() {
    if (selected_ != nullptr) selected_->flush();
  }
  void close_all();

  [[nodiscard]] bool are_all_paused() const {
    return !channels_.empty() && connection_.paused_channels == channels_.size();
  }
  // Returns the numbers of the open channels, in order.
  [[nodiscard]] std::vector<protocol::ChannelNumber> numbers() const;
  // Returns null unless the channel is open.
  [[nodiscard]] Channel* find(protocol::ChannelNumber number) const {
    const auto found = channels_.find(number);
    return found != channels_.end() ? found->second.get() : nullptr;
  }

 private:
  void fail(protocol::ChannelNumber number, const protocol::ProtocolError& error, protocol::MethodId cause) override;
  void fail_selected(const protocol::ProtocolError& error, protocol::MethodId cause);
  void switch_to(protocol::ChannelNumber number);
  [[nodiscard]] std::optional<ConnectionError> deal_with(protocol::MaybeError error, protocol::MethodId cause);
  [[nodiscard]] protocol::MaybeError handle_open(const protocol::Frame& frame, protocol::MethodId id,
                                                 protocol::Reader& arguments);
  [[nodiscard]] protocol::MaybeError handle_not_open(protocol::MethodId id);
  void close_selected();

  ConnectionContext& connection_;
  // A null entry is a channel that the broker has closed, and whose close the client has yet to answer.
  boost::unordered_flat_map<protocol::ChannelNumber, std::unique_ptr<Channel>> channels_;
  protocol::ChannelNumber selected_number_ = 0;
  Channel* selected_ = nullptr;
};

}  // namespace leveret
