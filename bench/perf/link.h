#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "bench/perf/transport.h"
#include "protocol/method_codec.h"
#include "protocol/properties.h"

namespace leveret::perf {

// A connection with one channel, made for load: the caller appends frames, and says when to write and read.
// Throws Refusal if the broker closes either.
class Link : public Transport {
 public:
  static constexpr protocol::ChannelNumber channel = 1;

  explicit Link(const Address& address);

  [[nodiscard]] std::size_t frame_max() const { return frame_max_; }
  [[nodiscard]] const std::string& broker_name() const { return broker_name_; }

  void send(const auto& method) { write_method(output(), channel, method); }
  // Sends a request and waits for its reply, whose views last until the next read.
  template <typename Reply>
  Reply call(const auto& request) {
    send(request);
    return await<Reply>();
  }
  void close();

  // Gives `listener` each confirm and whole delivery that has been read:
  //   on_confirm(tag, multiple), on_delivery(tag, body)
  // Before a delivery, it calls on_routing_key(key) and on_headers(table) if the listener has them.
  // A listener with on_body_part(tag, part, body_size) gets a body of several frames that way, which saves a copy.
  // Any other method is an error, unless the listener has takes_reply(id, arguments) and that returns true.
  void take_events(auto& listener) {
    std::string_view payload;
    for (protocol::FrameType type{}; next_frame(type, payload);) {
      protocol::Reader reader(payload);
      if (type == protocol::FrameType::method) {
        take_method(reader, listener);
      } else if (type == protocol::FrameType::header) {
        body_size_ = protocol::ContentHeader::read(reader).body_size;
        if constexpr (requires { listener.on_headers(protocol::TableView()); })
          listener.on_headers(protocol::Properties::read(reader).headers());
        if (body_size_ == 0) listener.on_delivery(delivery_tag_, {});
      } else if (payload.size() == body_size_) {
        listener.on_delivery(delivery_tag_, payload);
      } else if constexpr (requires { listener.on_body_part(delivery_tag_, payload, body_size_); }) {
        listener.on_body_part(delivery_tag_, payload, body_size_);
      } else if (partial_body_.append(payload).size() >= body_size_) {
        listener.on_delivery(delivery_tag_, partial_body_);
        partial_body_.clear();
      }
    }
    release_input();
  }

 private:
  void take_method(protocol::Reader& reader, auto& listener) {
    const auto id = reader.integer<protocol::MethodId>();
    if (id == protocol::BasicDeliver::id) {
      reader.short_string();  // The consumer's tag.
      delivery_tag_ = reader.integer<std::uint64_t>();
      if constexpr (requires { listener.on_routing_key(std::string_view()); }) {
        reader.integer<std::uint8_t>();  // The redelivered flag.
        reader.short_string();           // The exchange.
        listener.on_routing_key(reader.short_string());
      }
    } else if (id == protocol::BasicAck::id) {
      const auto ack = protocol::read_method<protocol::BasicAck>(reader);
      listener.on_confirm(ack.delivery_tag, ack.multiple);
    } else {
      if constexpr (requires { listener.takes_reply(id, reader); }) {
        if (listener.takes_reply(id, reader)) return;
      }
      reject_unexpected(id, reader);
    }
  }

  template <typename Method>
  Method await() {
    protocol::Reader arguments = await(Method::id);
    return protocol::read_method<Method>(arguments);
  }
  protocol::Reader await(protocol::MethodId wanted);

  // Returns false if no whole frame has been read. GCC copies an optional Frame in a way that stalls the processor.
  bool next_frame(protocol::FrameType& type, std::string_view& payload) {
    const protocol::ParsedFrame parsed = protocol::parse_frame(unread(), frame_max_);
    if (parsed.status == protocol::FrameStatus::incomplete) return false;
    if (parsed.status != protocol::FrameStatus::complete)
      throw std::runtime_error("the peer is not speaking AMQP 0-9-1");
    take(parsed.size);
    type = parsed.frame.type;
    payload = parsed.frame.payload;
    return true;
  }
  [[noreturn]] static void reject_unexpected(protocol::MethodId id, protocol::Reader& arguments);

  std::size_t frame_max_ = 131072;
  std::string broker_name_;
  std::uint64_t delivery_tag_ = 0;
  std::uint64_t body_size_ = 0;
  std::string partial_body_;
};

}  // namespace leveret::perf
