#pragma once

#include <cstdint>

#include "server/amqp/channel_context.h"
#include "server/clients/confirm_window.h"

namespace leveret {

// Sends one channel's publisher confirms, as basic.ack and basic.nack.
class Confirms final : public ConfirmWindow {
 public:
  explicit Confirms(ChannelScope& scope) : ConfirmWindow(scope.broker().store(), scope.traffic()), scope_(scope) {}

 private:
  void answer(std::uint64_t first, std::uint64_t last, bool refused) override {
    if (refused) {
      scope_.send(protocol::BasicNack{last, last > first, false});
    } else {
      scope_.send(protocol::BasicAck{last, last > first});
    }
  }

  ChannelScope& scope_;
};

}  // namespace leveret
