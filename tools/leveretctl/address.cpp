#include "tools/leveretctl/address.h"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/url/parse.hpp>
#include <fmt/format.h>
#include <map>
#include <stdexcept>

namespace leveret::ctl {

Address Address::overridden_by(std::string_view uri, std::string_view option) const {
  static const std::map<std::string, std::uint16_t> usual_ports{
      {"amqp", 5672}, {"amqps", 5671}, {"http", 15672}, {"https", 15671}};
  const std::string trimmed = boost::trim_copy(std::string(uri));
  const auto url = boost::urls::parse_uri(trimmed);
  const auto usual = usual_ports.find(url ? boost::to_lower_copy(std::string(url->scheme())) : "");
  // Boost.URL 1.81 takes what follows a second '@' for the path, and so part of a password for the host.
  const bool has_stray_at = url && url->encoded_path().starts_with('@');
  if (usual == usual_ports.end() || has_stray_at || !url->has_authority() || url->has_fragment() ||
      (url->has_port() && url->port_number() == 0)) {
    throw std::runtime_error(
        fmt::format("{}: expected amqp[s]://USER:PASSWORD@HOST:PORT/VHOST or http[s]://HOST:PORT, "
                    "with any special characters percent-encoded",
                    option));
  }
  Address address = *this;
  address.protocol = usual->first.starts_with("http") ? Protocol::http : Protocol::amqp;
  address.uses_tls = usual->first.ends_with('s');
  address.port = url->has_port() ? url->port_number() : usual->second;
  if (!url->encoded_host().empty()) address.host = url->host_address();
  if (url->has_userinfo()) address.user = url->user();
  if (url->has_password()) address.password = url->password();
  if (url->encoded_path().size() <= 1) return address;
  if (address.protocol == Protocol::amqp) {
    address.vhost = url->path().substr(1);
  } else {
    address.path = std::string_view(url->encoded_path());
    if (address.path.ends_with('/')) address.path.pop_back();
  }
  return address;
}

std::string Address::scheme() const {
  return fmt::format("{}{}", protocol == Protocol::http ? "http" : "amqp", uses_tls ? "s" : "");
}

std::string Address::host_and_port() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

}  // namespace leveret::ctl
