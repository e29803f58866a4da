#pragma once

#include <memory>

#include "server/cluster/link.h"
#include "server/net/cluster/node_protocol.h"

namespace leveret {

// A link between a leader and a follower, over TCP. Each message goes after its size, as 8 bytes in network order.
[[nodiscard]] std::unique_ptr<cluster::Link> open_link(boost::asio::io_context& io, const NodeProtocol& protocol,
                                                       const std::string& address);
// Requires that the other node's request has been accepted.
[[nodiscard]] std::unique_ptr<cluster::Link> adopt_link(boost::asio::io_context& io, SocketStream stream);

}  // namespace leveret
