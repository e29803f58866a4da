#include "server/config/origins.h"

#include <boost/algorithm/string.hpp>
#include <boost/url/parse.hpp>
#include <fmt/core.h>
#include <stdexcept>

namespace leveret {
namespace {

// A page that is opened from a file has the origin "null".
std::string read_origin(const std::string& given) {
  std::string text = boost::to_lower_copy(given);
  if (text == "*" || text == "null") return text;
  const auto url = boost::urls::parse_uri(text);
  if (!url || url->encoded_host().empty() || url->has_userinfo() || url->encoded_path().size() > 1 ||
      url->has_query() || url->has_fragment() || text.find('*') != std::string::npos) {
    throw std::runtime_error(
        fmt::format("--cors-origin: '{}' is not * or a site with no path, such as https://example.com:8443", given));
  }
  const std::string scheme(url->scheme());
  const std::string port(url->port());
  const bool has_usual_port =
      port.empty() || (scheme == "http" && port == "80") || (scheme == "https" && port == "443");
  return scheme + "://" + std::string(url->encoded_host()) + (has_usual_port ? "" : ":" + port);
}

}  // namespace

std::vector<std::string> read_origins(const std::vector<std::string>& lists) {
  std::vector<std::string> origins;
  for (const std::string& list : lists) {
    std::vector<std::string> sites;
    for (const std::string& site : boost::split(sites, list, boost::is_any_of(", \t"))) {
      if (!site.empty()) origins.push_back(read_origin(site));
    }
  }
  return origins;
}

}  // namespace leveret
