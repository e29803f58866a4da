#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <openssl/types.h>

#include "server/http/node.h"

namespace leveret::http {

// Answers the requests on one socket until it closes. `tls` is null for plain HTTP, and otherwise becomes its own.
void serve(Node& node, boost::asio::ip::tcp::socket socket, SSL* tls, Peer peer);

}  // namespace leveret::http
