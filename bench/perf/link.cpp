#include "bench/perf/link.h"

#include <algorithm>
#include <fmt/core.h>

#include "protocol/field_writer.h"

namespace leveret::perf {

using namespace protocol;

Link::Link(const Address& address) : Transport(address) {
  output().append(protocol_header);
  const TableView server = await<ConnectionStart>().server_properties;
  broker_name_ = fmt::format("{} {}", server["product"].payload, server["version"].payload);

  const std::string response = '\0' + address.user + '\0' + address.password;
  // Without this capability RabbitMQ answers a wrong password by closing the socket.
  const Table client = Table::build([](FieldWriter& out) {
    out.name("capabilities").table([&] { out.name("authentication_failure_close").boolean(true); });
  });
  write_method(output(), 0, ConnectionStartOk{client.view(), "PLAIN", {response}, "en_US"});
  const auto tune = await<ConnectionTune>();
  if (tune.frame_max != 0) frame_max_ = std::min<std::size_t>(frame_max_, tune.frame_max);
  write_method(output(), 0, ConnectionTuneOk{channel, static_cast<std::uint32_t>(frame_max_), 0});
  write_method(output(), 0, ConnectionOpen{address.virtual_host});
  await<ConnectionOpenOk>();
  call<ChannelOpenOk>(ChannelOpen{});
}

void Link::close() {
  write_method(output(), 0, ConnectionClose{200, "done", 0});
  await<ConnectionCloseOk>();
}

Reader Link::await(MethodId wanted) {
  std::string_view payload;
  for (FrameType type{}; !next_frame(type, payload);) wait();
  Reader arguments(payload);
  const auto id = arguments.integer<MethodId>();
  if (id != wanted) reject_unexpected(id, arguments);
  return arguments;
}

void Link::reject_unexpected(MethodId id, Reader& arguments) {
  if (id == ConnectionClose::id || id == ChannelClose::id) {
    const auto close = read_method<ChannelClose>(arguments);
    throw Refusal(fmt::format("the broker answered {} {}", close.reply_code, close.reply_text));
  }
  if (id == BasicNack::id) throw Refusal("the broker refused a message");
  if (id == BasicDeliver::id) throw std::runtime_error("the broker delivered more messages than were published");
  throw std::runtime_error(fmt::format("the broker sent the unexpected method {}.{}", class_of(id), method_of(id)));
}

}  // namespace leveret::perf
