#pragma once

#include <boost/mp11/algorithm.hpp>

#include "protocol/methods.h"

namespace leveret::fuzz {

// Every method that a client may send on an open channel.
using ChannelMethods =
    boost::mp11::mp_list<protocol::ChannelOpen, protocol::ChannelFlow, protocol::ChannelClose, protocol::ChannelCloseOk,
                         protocol::ExchangeDeclare, protocol::ExchangeDelete, protocol::ExchangeBind,
                         protocol::ExchangeUnbind, protocol::QueueDeclare, protocol::QueueBind, protocol::QueuePurge,
                         protocol::QueueDelete, protocol::QueueUnbind, protocol::BasicQos, protocol::BasicConsume,
                         protocol::BasicCancel, protocol::BasicPublish, protocol::BasicGet, protocol::BasicAck,
                         protocol::BasicReject, protocol::BasicRecover, protocol::BasicNack, protocol::ConfirmSelect,
                         protocol::TxSelect, protocol::TxCommit, protocol::TxRollback>;

}  // namespace leveret::fuzz
