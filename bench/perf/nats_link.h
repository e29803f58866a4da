#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "bench/perf/text_line.h"
#include "bench/perf/transport.h"

namespace leveret::perf {

// With no `reply_subject`, no reply is asked for.
void write_nats_publish(protocol::Buffer& out, std::string_view subject, std::string_view reply_subject,
                        std::string_view body);

// A connection to NATS. It answers pings, and throws Refusal if the server sends an error.
class NatsLink : public Transport {
 public:
  explicit NatsLink(const Address& address);

  // Returns the JSON with which the server greeted it.
  [[nodiscard]] const std::string& info() const { return info_; }
  // Returns once the server has the subscription. Requires that no message comes before then.
  void subscribe(std::string_view subject);
  // Waits for the next message, and returns its body, which lasts until the next read.
  std::string_view await_message();
  static void close() {}

  // Calls listener.on_message(body) for each whole message that has been read.
  void take_events(auto& listener) {
    while (const auto body = next_message()) listener.on_message(*body);
    release_input();
  }

 private:
  std::optional<std::string_view> next_message() {
    std::string_view rest = unread();
    while (const auto line = take_line(rest)) {
      if (!line->starts_with("MSG ")) {
        take(unread().size() - rest.size());
        handle(*line);
        continue;
      }
      const std::int64_t size = number_in(line->substr(line->rfind(' ') + 1)).value_or(-1);
      if (size < 0) reject();
      const auto body = take_counted(rest, static_cast<std::size_t>(size));
      if (body) take(unread().size() - rest.size());
      return body;
    }
    return std::nullopt;
  }
  void handle(std::string_view line);
  void ping();
  [[noreturn]] static void reject();

  std::string info_;
  std::size_t subscriptions_ = 0;
  bool awaits_pong_ = false;
};

}  // namespace leveret::perf
