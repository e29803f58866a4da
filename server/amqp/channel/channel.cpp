#include "server/amqp/channel/channel.h"

#include <array>
#include <string>

#include "server/amqp/dispatch.h"

namespace leveret {

using namespace protocol;

namespace {

// RabbitMQ drops CR and LF from the names in topology methods, so programs that read names from files rely on it.
struct WithoutLineBreaks {
  Topology& topology;

  [[nodiscard]] MaybeError handle(auto method) const {
    std::array<std::string, 2> names;
    if constexpr (requires { method.queue; }) strip(method.queue, names[0]);
    if constexpr (requires { method.exchange; }) strip(method.exchange, names[1]);
    if constexpr (requires { method.source; }) {
      strip(method.source, names[0]);
      strip(method.destination, names[1]);
    }
    return topology.handle(method);
  }

  static void strip(std::string_view& name, std::string& kept) {
    kept = name;
    std::erase_if(kept, [](char letter) { return letter == '\r' || letter == '\n'; });
    name = kept;
  }
};

}  // namespace

MaybeError Channel::handle_method(MethodId id, Reader& arguments) {
  if (id == BasicPublish::id) [[likely]] {
    return dispatch<BasicPublish>(arguments, publishing_);
  }
  flush();
  const WithoutLineBreaks topology{topology_};
  switch (id) {
    case ConfirmSelect::id: return dispatch<ConfirmSelect>(arguments, publishing_);

    case BasicAck::id: return dispatch<BasicAck>(arguments, consuming_);
    case BasicCancel::id: return dispatch<BasicCancel>(arguments, consuming_);
    case BasicConsume::id: return dispatch<BasicConsume>(arguments, consuming_);
    case BasicGet::id: return dispatch<BasicGet>(arguments, consuming_);
    case BasicNack::id: return dispatch<BasicNack>(arguments, consuming_);
    case BasicQos::id: return dispatch<BasicQos>(arguments, consuming_);
    case BasicRecover::id: return dispatch<BasicRecover>(arguments, consuming_);
    case BasicRecoverAsync::id: return dispatch<BasicRecoverAsync>(arguments, consuming_);
    case BasicReject::id: return dispatch<BasicReject>(arguments, consuming_);

    case ExchangeBind::id: return dispatch<ExchangeBind>(arguments, topology);
    case ExchangeDeclare::id: return dispatch<ExchangeDeclare>(arguments, topology);
    case ExchangeDelete::id: return dispatch<ExchangeDelete>(arguments, topology);
    case ExchangeUnbind::id: return dispatch<ExchangeUnbind>(arguments, topology);
    case QueueBind::id: return dispatch<QueueBind>(arguments, topology);
    case QueueDeclare::id: return dispatch<QueueDeclare>(arguments, topology);
    case QueueDelete::id: return dispatch<QueueDelete>(arguments, topology);
    case QueuePurge::id: return dispatch<QueuePurge>(arguments, topology);
    case QueueUnbind::id: return dispatch<QueueUnbind>(arguments, topology);

    case TxCommit::id: return dispatch<TxCommit>(arguments, transactions_);
    case TxRollback::id: return dispatch<TxRollback>(arguments, transactions_);
    case TxSelect::id: return dispatch<TxSelect>(arguments, transactions_);

    case ChannelFlow::id: return dispatch<ChannelFlow>(arguments, *this);
    case old_dialect::AccessRequest::id: return dispatch<old_dialect::AccessRequest>(arguments, *this);
    // Some clients answer a cancel notice, though it asks for no answer.
    case BasicCancelOk::id: return std::nullopt;
    default: return refuse(ReplyCode::not_implemented, "method {}.{} is not supported", class_of(id), method_of(id));
  }
}

MaybeError Channel::handle_content(const Frame& frame) {
  if (frame.type == FrameType::body) return publishing_.handle_body(frame.payload);
  if (!publishing_.expects_rejection()) return publishing_.handle_header(frame.payload);
  Rejection rejection;
  if (auto error = publishing_.take_rejection(frame.payload, rejection)) return error;
  return consuming_.handle(rejection);
}

MaybeError Channel::handle(const ChannelFlow& flow) {
  if (!flow.active) return refuse(ReplyCode::not_implemented, "active=false");
  context_.send(ChannelFlowOk{true});
  return std::nullopt;
}

MaybeError Channel::handle(const old_dialect::AccessRequest&) {
  context_.send(old_dialect::AccessRequestOk{});
  return std::nullopt;
}

}  // namespace leveret
