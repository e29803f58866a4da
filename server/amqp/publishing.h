#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "server/amqp/channel_scope.h"
#include "server/amqp/confirms.h"

namespace leveret {

// The publishing half of a channel: assembles each message from its method, header and body frames, and routes it.
class Publishing {
 public:
  explicit Publishing(ChannelScope& scope) : scope_(scope) {}
  ~Publishing() { scope_.client().unfinished_body_bytes -= unfinished_bytes_; }

  [[nodiscard]] protocol::FrameType expected_frame() const { return expected_; }

  [[nodiscard]] protocol::MaybeError handle(const protocol::BasicPublish& publish);
  [[nodiscard]] protocol::MaybeError handle_header(std::string_view payload);
  [[nodiscard]] protocol::MaybeError handle_body(std::string_view payload);
  [[nodiscard]] protocol::MaybeError handle(const protocol::ConfirmSelect& select);

  void flush_confirms() {
    if (confirms_) confirms_->flush();
  }

 private:
  // Holds a name from the method frame, whose bytes may be gone when the header comes.
  class Name {
   public:
    void assign(std::string_view text) { protocol::Writer(bytes_.data()).short_string(text); }
    [[nodiscard]] std::string_view view() const { return {&bytes_[1], static_cast<std::uint8_t>(bytes_[0])}; }

   private:
    std::array<char, 1 + protocol::max_short_string> bytes_{};
  };

  [[nodiscard]] protocol::MaybeError route();

  ChannelScope& scope_;
  protocol::FrameType expected_ = protocol::FrameType::method;
  bool mandatory_ = false;
  Name exchange_;
  Name routing_key_;
  MessageBuilder builder_;
  std::size_t unfinished_bytes_ = 0;
  std::optional<Confirms> confirms_;
};

}  // namespace leveret
