#include "tools/leveretctl/api_client.h"

#include <fmt/format.h>
#include <stdexcept>
#include "common/encodings.h"

namespace leveret::ctl {
namespace {

// The API, like RabbitMQ's, often says no more than "Not Found".
std::string what_is_missing(std::string_view method, const ApiClient::Path& path) {
  static const std::map<std::string, std::string> in_a_vhost{
      {"queues", "queue"}, {"exchanges", "exchange"}, {"policies", "policy"}, {"permissions", "permissions for"}};
  static const std::map<std::string, std::string> by_one_name{{"users", "user"},      {"connections", "connection"},
                                                              {"vhosts", "vhost"},    {"bindings", "vhost"},
                                                              {"consumers", "vhost"}, {"definitions", "vhost"}};
  if (const auto kind = by_one_name.find(path[0]); kind != by_one_name.end() && path.size() == 2)
    return fmt::format("no {} '{}'", kind->second, path[1]);
  const auto kind = in_a_vhost.find(path[0]);
  if (kind == in_a_vhost.end() || path.size() == 1) return fmt::format("not found: {}", fmt::join(path, " "));
  if (path.size() == 2 || method == "PUT") return fmt::format("no vhost '{}'", path[1]);
  if (path.size() == 5 && path[3] == "values")
    return fmt::format("no value for '{}' in exchange '{}'", path[4], path[2]);
  return fmt::format("no {} '{}' in vhost '{}'", kind->second, path[2], path[1]);
}

}  // namespace

ApiClient::ApiClient(Address address) : address_(std::move(address)) {
  http_.set(CURLOPT_USERNAME, address_.user.c_str());
  http_.set(CURLOPT_PASSWORD, address_.password.c_str());
  // The API is reached as AMQP is, and a proxy that is set for the web has no need of the password.
  http_.set(CURLOPT_PROXY, "");
  if (!address_.authority_file.empty()) http_.set(CURLOPT_CAINFO, address_.authority_file.c_str());
}

json::value ApiClient::send(const char* method, const Path& path, const json::value& body, const Query& query) {
  return parse_answer(send_text(method, path, body.is_null() ? std::nullopt : std::optional(serialize(body)), query));
}

std::string ApiClient::send_text(const char* method, const Path& path, std::optional<std::string_view> body,
                                 const Query& query, const std::string& doing) {
  const std::string origin = fmt::format("{}://{}", address_.scheme(), address_.host_and_port());
  std::string url = origin + address_.path + "/api";
  for (const std::string& segment : path) url += '/' + percent_encoded(segment);
  char separator = '?';
  for (const auto& [name, value] : query) url += std::exchange(separator, '&') + name + '=' + percent_encoded(value);

  Progress progress(doing);
  auto [status, text] = http_.request(method, url, {"Content-Type: application/json"}, body, [&] { progress.show(); });
  if (status / 100 == 2) return std::move(text);
  if (status == 0) throw std::runtime_error(fmt::format("no answer from {}: {}", origin, text));

  json::error_code absent;
  const json::value failure = json::parse(text, absent);
  const json::value* given = failure.find_pointer("/reason", absent);
  std::string reason = given != nullptr ? plain_text(*given) : fmt::format("{} answers with status {}", origin, status);
  if (reason == "Not Found") reason = what_is_missing(method, path);
  if (reason == "vhost_or_user_not_found") reason = "no such user, or no such vhost";
  for (const auto& [role, tag] : {std::pair{"management", "management"},
                                  {"monitor", "monitoring"},
                                  {"policymaker", "policymaker"},
                                  {"administrator", "administrator"}}) {
    if (reason == fmt::format("Not {} user", role))
      reason = fmt::format("user '{}' needs the {} tag", address_.user, tag);
  }
  if (reason == "Not_Authorized") reason = fmt::format("wrong user or password for '{}'", address_.user);
  throw std::runtime_error(reason);
}

json::value parse_answer(std::string_view text) {
  json::error_code error;
  json::parse_options options;
  options.max_depth = 128;  // Headers may be nested 100 deep.
  json::value value = text.empty() ? json::value() : json::parse(text, error, {}, options);
  if (error) throw std::runtime_error("the answer is not a broker's: it is not JSON");
  return value;
}

}  // namespace leveret::ctl
