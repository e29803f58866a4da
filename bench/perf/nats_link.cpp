#include "bench/perf/nats_link.h"

#include <fmt/core.h>

namespace leveret::perf {
namespace {

std::string json_escaped(std::string_view text) {
  std::string escaped;
  for (const char each : text) {
    const bool is_special = each == '"' || each == '\\' || static_cast<unsigned char>(each) < ' ';
    escaped += is_special ? fmt::format("\\u{:04x}", int{each}) : std::string(1, each);
  }
  return escaped;
}

}  // namespace

void write_nats_publish(protocol::Buffer& out, std::string_view subject, std::string_view reply_subject,
                        std::string_view body) {
  out.append(fmt::format("PUB {} {}{}{}\r\n", subject, reply_subject, reply_subject.empty() ? "" : " ", body.size()));
  out.append(body);
  out.append("\r\n");
}

NatsLink::NatsLink(const Address& address) : Transport(address) {
  output().append(fmt::format(R"(CONNECT {{"verbose":false,"pedantic":false,"user":"{}","pass":"{}"}})"
                              "\r\n",
                              json_escaped(address.user), json_escaped(address.password)));
  ping();
}

void NatsLink::subscribe(std::string_view subject) {
  output().append(fmt::format("SUB {} {}\r\n", subject, ++subscriptions_));
  ping();
}

std::string_view NatsLink::await_message() {
  while (true) {
    if (const auto body = next_message()) return *body;
    wait();
  }
}

void NatsLink::handle(std::string_view line) {
  if (line == "PING") {
    output().append("PONG\r\n");
  } else if (line == "PONG") {
    awaits_pong_ = false;
  } else if (line.starts_with("INFO ")) {
    info_ = line;
  } else if (line.starts_with("-ERR ")) {
    throw Refusal(fmt::format("the broker answered {}", line.substr(1)));
  } else {
    reject();
  }
}

void NatsLink::ping() {
  output().append("PING\r\n");
  for (awaits_pong_ = true; awaits_pong_;) {
    wait();
    if (next_message()) throw std::runtime_error("the broker delivered a message before any was published");
  }
}

void NatsLink::reject() { throw std::runtime_error("the peer is not speaking the NATS protocol"); }

}  // namespace leveret::perf
