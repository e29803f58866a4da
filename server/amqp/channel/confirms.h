#pragma once

#include <cstdint>

#include "server/amqp/channel/channel_context.h"
#include "server/clients/confirm_window.h"

namespace leveret {

// Sends one channel's publisher confirms, as basic.ack and basic.nack.
class Confirms final : public ConfirmWindow {
 public:
  explicit Confirms(ChannelContext& context)
      : ConfirmWindow(context.broker().store(), context.traffic()), context_(context) {}

 private:
  void answer(std::uint64_t first, std::uint64_t last, bool refused) override {
    if (refused) {
      context_.send(protocol::BasicNack{last, last > first, false});
    } else {
      context_.send(protocol::BasicAck{last, last > first});
    }
  }

  ChannelContext& context_;
};

}  // namespace leveret
