#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <openssl/types.h>

#include "server/http/node.h"

namespace leveret::http {

// Answers the requests on one socket until it closes. Takes ownership of `tls`, which is null for plain HTTP.
void serve(Node& node, boost::asio::ip::tcp::socket socket, SSL* tls, Peer peer);

}  // namespace leveret::http
