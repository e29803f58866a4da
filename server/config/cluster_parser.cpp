#include "server/config/cluster_parser.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <boost/asio/ip/host_name.hpp>
#include <boost/url/parse.hpp>
#include <fmt/core.h>

#include "server/config/setting.h"

namespace leveret {
namespace {

constexpr std::size_t longest_name = 64;

// A name becomes part of keys in etcd, and of paths in the API.
std::string require_plain_name(const std::string& name) {
  const bool is_plain = boost::all(name, boost::is_alnum() || boost::is_any_of("@._-"));
  if (is_plain && name.size() <= longest_name && !name.starts_with('.')) return "";
  return fmt::format("'{}' is not a name of up to {} letters, digits and characters from '@._-', with no '.' first",
                     name, longest_name);
}

bool is_host_and_port(const boost::urls::authority_view& site) {
  return !site.has_userinfo() && !site.host().empty() && (!site.has_port() || site.port_number() != 0);
}

// The error does not quote the list, since an address in it may have a password.
std::vector<EtcdOptions::Address> parse_etcd_addresses(const std::string& list) {
  std::vector<std::string> texts;
  boost::split(texts, list, boost::is_any_of(","));
  std::vector<EtcdOptions::Address> addresses;
  for (std::string& text : texts) {
    boost::trim(text);
    const auto url = boost::urls::parse_absolute_uri(text);
    const bool uses_tls = url && url->scheme_id() == boost::urls::scheme::https;
    const bool is_http = uses_tls || (url && url->scheme_id() == boost::urls::scheme::http);
    if (!is_http || !is_host_and_port(url->authority()) || !url->segments().empty() || url->has_query()) {
      throw std::runtime_error(
          fmt::format("--cluster-etcd: address {} is not like http://HOST:PORT or https://HOST", addresses.size() + 1));
    }
    addresses.push_back({.host = url->host_address(), .uses_tls = uses_tls});
    if (url->has_port()) addresses.back().port = url->port_number();
  }
  return addresses;
}

void parse_advertised(const std::string& text, ClusterOptions& options) {
  const auto site = boost::urls::parse_authority(text);
  if (!site || !is_host_and_port(*site)) {
    throw std::runtime_error(fmt::format("--cluster-advertise: '{}' is not HOST, HOST:PORT or [IPV6]:PORT", text));
  }
  options.advertised_host = site->host_address();
  if (site->has_port()) options.advertised_port = site->port_number();
}

void check_etcd(const EtcdOptions& etcd) {
  if (etcd.certificate_file.empty() != etcd.key_file.empty())
    throw std::runtime_error("--cluster-etcd-cert and --cluster-etcd-key go together");
  if (etcd.user.empty() != etcd.password_file.empty())
    throw std::runtime_error("--cluster-etcd-user and --cluster-etcd-password-file go together");
  const bool has_tls_files = !etcd.authority_file.empty() || !etcd.certificate_file.empty();
  if (has_tls_files && !std::ranges::all_of(etcd.addresses, &EtcdOptions::Address::uses_tls))
    throw std::runtime_error("--cluster-etcd-ca and --cluster-etcd-cert need https addresses in --cluster-etcd");
}

}  // namespace

ClusterParser::ClusterParser(CLI::App& app) : app_(app) {
  EtcdOptions& etcd = options_.etcd;
  add_setting(app, "cluster-etcd", etcd_addresses_, "URL,...", "Replicate, in the cluster that this etcd coordinates");
  add_setting(app, "cluster-etcd-ca", etcd.authority_file, "FILE",
              "Authorities that etcd's certificate is checked against");
  add_setting(app, "cluster-etcd-cert", etcd.certificate_file, "FILE", "Client certificate chain for etcd, in PEM");
  add_setting(app, "cluster-etcd-key", etcd.key_file, "FILE", "Its private key");
  add_setting(app, "cluster-etcd-user", etcd.user, "NAME", "User for etcd");
  add_setting(app, "cluster-etcd-password-file", etcd.password_file, "FILE", "File with that user's password");
  add_setting(app, "cluster-name", options_.name, "NAME", "The cluster's name in etcd")->check(require_plain_name);
  add_setting(app, "cluster-node", options_.node, "NAME", "This node's name")
      ->check(require_plain_name)
      ->default_str("the host name");
  add_setting(app, "cluster-port", options_.port, "N", "Port for the other nodes; 0 picks a free one")
      ->transform(port_number());
  add_setting(app, "cluster-advertise", advertised_, "HOST[:PORT]", "Where the other nodes reach this one");
  add_setting(app, "cluster-secret-file", options_.secret_file, "FILE", "File with the secret that all nodes share");
  add_switch(app, "cluster-tls", options_.uses_tls, "Encrypt what nodes send each other, with keys from the secret");
  add_setting(app, "cluster-min-copies", options_.min_copies, "N", "Fewest synced copies behind a confirm")
      ->transform(decimal("a number", 1, 100));
  add_setting(app, "cluster-lease", lease_, "MS", "How long a silent leader keeps its place")
      ->transform(decimal("a number of milliseconds", 1000, 600'000));
}

// A node that had lost only its --cluster-etcd would otherwise start alone, and its data could never join again.
std::optional<ClusterOptions> ClusterParser::finish() {
  if (etcd_addresses_.empty()) {
    for (const CLI::Option* option : app_.get_options()) {
      if (option->count() > 0 && option->get_name().starts_with("--cluster-"))
        throw std::runtime_error(option->get_name() + " needs --cluster-etcd");
    }
    return std::nullopt;
  }
  options_.etcd.addresses = parse_etcd_addresses(etcd_addresses_);
  check_etcd(options_.etcd);
  if (options_.secret_file.empty()) throw std::runtime_error("--cluster-etcd needs --cluster-secret-file");
  if (!advertised_.empty()) parse_advertised(advertised_, options_);
  if (options_.node.empty()) options_.node = boost::asio::ip::host_name();
  options_.lease = Milliseconds(lease_);
  return options_;
}

}  // namespace leveret
