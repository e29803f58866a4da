#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "bench/perf/text_line.h"
#include "bench/perf/transport.h"

namespace leveret::perf {

// One value of a reply. An array is a value that has only its length, and its elements follow it.
struct RespValue {
  enum class Type : char { status = '+', error = '-', integer = ':', string = '$', array = '*' };

  Type type{};
  std::string_view text;
  std::int64_t number = 0;  // An integer, or the length of a string or an array. It is -1 for a missing one.
};

void write_resp_command(protocol::Buffer& out, const std::vector<std::string_view>& words);

// A RESP2 connection to Valkey or Redis. Throws Refusal if the server answers with an error.
class RespLink : public Transport {
 public:
  explicit RespLink(const Address& address);

  void send(const std::vector<std::string_view>& words) { write_resp_command(output(), words); }
  // Waits for the next value, whose text lasts until the next read.
  RespValue await();
  static void close() {}

  // Calls listener.on_value(value) for each whole value that has been read.
  void take_events(auto& listener) {
    while (const auto value = next_value()) listener.on_value(*value);
    release_input();
  }

 private:
  std::optional<RespValue> next_value() {
    std::string_view rest = unread();
    const auto line = take_line(rest);
    if (!line) return std::nullopt;
    if (line->empty()) reject(*line);
    RespValue value{static_cast<RespValue::Type>(line->front()), line->substr(1)};
    if (value.type != RespValue::Type::status) {
      const auto number = number_in(value.text);
      if (!number) {
        take(unread().size() - rest.size());
        reject(*line);
      }
      value = {value.type, {}, *number};
    }
    if (value.type == RespValue::Type::string && value.number >= 0) {
      const auto text = take_counted(rest, static_cast<std::size_t>(value.number));
      if (!text) return std::nullopt;
      value.text = *text;
    }
    take(unread().size() - rest.size());
    return value;
  }
  [[noreturn]] static void reject(std::string_view line);
};

}  // namespace leveret::perf
