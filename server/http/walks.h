#pragma once

#include "server/clients/client_connection.h"
#include "server/http/call.h"

namespace leveret::http {

// Each walk visits its items in order, and pauses whenever the call has had its turn. An item that exists throughout is
// visited once; an item added or removed meanwhile may be missed. A visitor must not remove anything.

using Names = std::vector<std::string>;

[[nodiscard]] Task each_queue(Call& call, Names hosts, std::function<void(Queue&)> visit);
[[nodiscard]] Task each_exchange(Call& call, Names hosts, std::function<void(Exchange&)> visit);
// Visits the bindings of every exchange in `hosts`.
[[nodiscard]] Task each_binding(Call& call, Names hosts, std::function<void(Binding&)> visit);
[[nodiscard]] Task each_binding_from(Call& call, Exchange& source, std::function<void(Binding&)> visit);
[[nodiscard]] Task each_binding_to(Call& call, VirtualHost& host, Destination& destination,
                                   std::function<void(Binding&)> visit);
[[nodiscard]] Task each_user(Call& call, std::function<void(const User&)> visit);
[[nodiscard]] Task each_connection(Call& call, std::function<void(const ClientConnection&)> visit);
[[nodiscard]] Task each_channel(Call& call, std::function<void(const ClientConnection&, const ChannelDetails&)> visit);

[[nodiscard]] Destination* find_destination(VirtualHost* host, Destination::Kind kind, std::string_view name);

}  // namespace leveret::http
