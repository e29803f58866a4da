#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <utility>

#include "server/amqp/channel/channel_context.h"
#include "server/amqp/channel/confirms.h"
#include "server/amqp/channel/rejection.h"
#include "server/clients/published_properties.h"

namespace leveret {

// The publishing half of a channel: assembles each message from its method, header and body frames, and routes it, or
// keeps it until its transaction commits.
class Publishing {
 public:
  struct Uncommitted {
    MessagePtr message;
    bool mandatory;
  };

  explicit Publishing(ChannelContext& context) : context_(context) {}
  ~Publishing() {
    release(unfinished_bytes_);
    roll_back();
  }

  [[nodiscard]] protocol::FrameType expected_frame() const { return expected_; }
  [[nodiscard]] const std::optional<Confirms>& confirms() const { return confirms_; }
  [[nodiscard]] std::size_t uncommitted_count() const { return uncommitted_ ? uncommitted_->size() : 0; }

  [[nodiscard]] protocol::MaybeError handle(const protocol::BasicPublish& publish);
  [[nodiscard]] protocol::MaybeError handle_header(std::string_view payload);
  [[nodiscard]] protocol::MaybeError handle_body(std::string_view payload);
  // Returns where the payload of a body frame will go, or an empty span if handle_body() could refuse that frame.
  [[nodiscard]] std::span<char> body_room(std::size_t payload_size);
  // Takes bytes that have been put in body_room(). They must not complete the body.
  void fill_body(std::size_t count);
  // Whether the header that is expected is a Rejection's. If so, take_rejection() takes it in place of handle_header().
  [[nodiscard]] bool expects_rejection() const {
    return expected_ == protocol::FrameType::header && exchange_.view() == rejection_exchange;
  }
  [[nodiscard]] protocol::MaybeError take_rejection(std::string_view payload, Rejection& rejection);
  // The fast path for handle(), handle_header() and handle_body(). It takes whole, valid publishes off the start of
  // `input` until one must wait or the slice ends.
  [[nodiscard]] protocol::MaybeError take_publishes(std::string_view& input, std::size_t max_payload,
                                                    const Slice& slice);
  [[nodiscard]] protocol::MaybeError handle(const protocol::ConfirmSelect& select);

  void flush_confirms() {
    if (confirms_) confirms_->flush();
  }

  // From now on, messages wait for commit().
  [[nodiscard]] protocol::MaybeError begin_transactions();
  [[nodiscard]] bool is_transactional() const { return uncommitted_.has_value(); }
  // Removes and returns the messages of the open transaction.
  [[nodiscard]] std::deque<Uncommitted> take_uncommitted();
  // Routes a message from take_uncommitted().
  [[nodiscard]] PublishResult commit(const Uncommitted& publish);
  // Returns an error if the virtual host is too full to take the first uncommitted publish.
  [[nodiscard]] protocol::MaybeError check_room_to_commit();
  void roll_back();

 private:
  // A copy of a name from the method frame, whose bytes may be gone when the header comes.
  class Name {
   public:
    void assign(std::string_view text) { protocol::Writer(bytes_.data()).short_string(text); }
    [[nodiscard]] std::string_view view() const { return {&bytes_[1], static_cast<std::uint8_t>(bytes_[0])}; }

   private:
    std::array<char, 1 + protocol::max_short_string> bytes_{};
  };

  [[nodiscard]] std::size_t unfinished_limit() const {
    return context_.broker().limits().max_message_bytes + context_.broker().limits().unfinished_body_bytes;
  }
  // Memory that cannot be paged out counts against the connection's limit.
  [[nodiscard]] protocol::MaybeError reserve(std::size_t& account, std::size_t bytes);
  void release(std::size_t& account) { context_.connection().unfinished_body_bytes -= std::exchange(account, 0); }

  [[nodiscard]] protocol::MaybeError finish();
  [[nodiscard]] protocol::MaybeError read_properties(std::string_view encoded, PublishedProperties& properties) const {
    return properties.read(encoded, context_.access(), context_.reply_queue());
  }
  [[nodiscard]] protocol::MaybeError accept(Exchange& exchange, const MessagePtr& message, bool mandatory);

  [[nodiscard]] protocol::MaybeError refuse_invalid(const PublishResult& result);
  // Makes a connection that has run into a limit wait for its turn.
  void hold_connection();
  // `exchange` is null if it was deleted during a transaction.
  PublishResult route(Exchange* exchange, const MessagePtr& message, bool mandatory);

  ChannelContext& context_;
  protocol::FrameType expected_ = protocol::FrameType::method;
  bool mandatory_ = false;
  Name exchange_;
  Name routing_key_;
  MessageBuilder builder_;
  std::size_t unfinished_bytes_ = 0;
  std::optional<Confirms> confirms_;
  std::optional<std::deque<Uncommitted>> uncommitted_;
  std::size_t uncommitted_bytes_ = 0;
};

}  // namespace leveret
