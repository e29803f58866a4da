#include "server/amqp/channel.h"

#include "server/amqp/dispatch.h"

namespace leveret {

using namespace protocol;

MaybeError Channel::handle_method(MethodId id, Reader& arguments) {
  if (id == BasicPublish::id) [[likely]] {
    return dispatch<BasicPublish>(arguments, publishing_);
  }
  flush();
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

    case ExchangeBind::id: return dispatch<ExchangeBind>(arguments, topology_);
    case ExchangeDeclare::id: return dispatch<ExchangeDeclare>(arguments, topology_);
    case ExchangeDelete::id: return dispatch<ExchangeDelete>(arguments, topology_);
    case ExchangeUnbind::id: return dispatch<ExchangeUnbind>(arguments, topology_);
    case QueueBind::id: return dispatch<QueueBind>(arguments, topology_);
    case QueueDeclare::id: return dispatch<QueueDeclare>(arguments, topology_);
    case QueueDelete::id: return dispatch<QueueDelete>(arguments, topology_);
    case QueuePurge::id: return dispatch<QueuePurge>(arguments, topology_);
    case QueueUnbind::id: return dispatch<QueueUnbind>(arguments, topology_);

    case ChannelFlow::id: return dispatch<ChannelFlow>(arguments, *this);
    case old_dialect::AccessRequest::id: return dispatch<old_dialect::AccessRequest>(arguments, *this);
    // Some clients answer a cancel notice, though it asks for no answer.
    case BasicCancelOk::id: return std::nullopt;
    default: return refuse(ReplyCode::not_implemented, "method {}.{} is not supported", class_of(id), method_of(id));
  }
}

MaybeError Channel::handle(const ChannelFlow& flow) {
  if (!flow.active) return refuse(ReplyCode::not_implemented, "active=false");
  scope_.send(ChannelFlowOk{true});
  return std::nullopt;
}

MaybeError Channel::handle(const old_dialect::AccessRequest&) {
  scope_.send(old_dialect::AccessRequestOk{});
  return std::nullopt;
}

}  // namespace leveret
