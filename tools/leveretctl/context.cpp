#include "tools/leveretctl/context.h"

#include <fmt/format.h>

#include "tools/leveretctl/amqp_link.h"

namespace leveret::ctl {

Address Context::given() const {
  Address address = Address{.vhost = default_vhost_, .tls = tls}.overridden_by(uri, uri_option_);
  if (chosen_vhost) address.vhost = *chosen_vhost;
  return address;
}

Address Context::api_address() const {
  const Address amqp = given();
  Address address = api_uri.empty() ? amqp : amqp.overridden_by(api_uri, api_option_);
  if (address.protocol == Address::Protocol::http) return address;
  if (!api_uri.empty()) throw std::runtime_error(api_option_ + ": expected http://HOST:PORT or https://HOST:PORT");

  // Behind a port mapping, the port that it names may well be another broker's. A password that is given for TLS is
  // never sent without.
  json::object broker = AmqpLink::server_properties(amqp);
  address.protocol = Address::Protocol::http;
  const json::value port = broker[address.scheme() + "_port"];
  if (!port.is_number() || broker[amqp.scheme() + "_port"] != amqp.port) {
    throw std::runtime_error(fmt::format("the broker at {} does not say where its {} port is; give {} {}://HOST:PORT",
                                         amqp.host_and_port(), address.scheme(), api_option_, address.scheme()));
  }
  address.port = port.to_number<std::uint16_t>();
  return address;
}

ApiClient& Context::api() { return api_ ? *api_ : api_.emplace(api_address(), api_timeout); }

json::object Context::try_get(const ApiClient::Path& path) {
  try {
    const json::value answer = api().get(path);
    return answer.is_object() ? answer.get_object() : json::object();
  } catch (const std::runtime_error&) {
    return {};
  }
}

Address Context::amqp_address() {
  Address address = given();
  if (address.protocol == Address::Protocol::amqp) return address;
  const json::value overview = api().get({"overview"});
  json::object ports;
  for (const json::value& listener : overview.at("listeners").as_array())
    ports[listener.at("protocol").as_string()] = listener.at("port");
  const json::value port = ports[address.uses_tls ? "amqp/ssl" : "amqp"];
  if (!port.is_number() || ports[address.scheme()] != address.port)
    throw std::runtime_error("this command needs an AMQP address in " + uri_option_);
  address.protocol = Address::Protocol::amqp;
  address.port = port.to_number<std::uint16_t>();
  return address;
}

void Context::show(const json::value& rows, const std::vector<std::string>& columns) const {
  if (wants_json) return print_line(serialize(rows));
  print_table(rows.as_array(), columns);
}

void Context::show_result(const json::value& result, std::string_view sentence) const {
  print_line(wants_json ? serialize(result) : printable(sentence));
}

}  // namespace leveret::ctl
