#include "bench/perf/resp_link.h"

#include <fmt/core.h>

namespace leveret::perf {

void write_resp_command(protocol::Buffer& out, const std::vector<std::string_view>& words) {
  out.append(fmt::format("*{}\r\n", words.size()));
  for (const std::string_view word : words) {
    out.append(fmt::format("${}\r\n", word.size()));
    out.append(word);
    out.append("\r\n");
  }
}

RespLink::RespLink(const Address& address) : Transport(address) {
  if (address.password.empty()) return;
  send({"AUTH", address.user.empty() ? "default" : address.user, address.password});
  await();
}

RespValue RespLink::await() {
  while (true) {
    if (const auto value = next_value()) return *value;
    wait();
  }
}

void RespLink::reject(std::string_view line) {
  if (line.starts_with('-')) throw Refusal(fmt::format("the broker answered {}", line.substr(1)));
  throw std::runtime_error("the peer is not speaking RESP");
}

}  // namespace leveret::perf
