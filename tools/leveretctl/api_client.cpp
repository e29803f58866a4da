#include "tools/leveretctl/api_client.h"

#include <fmt/format.h>
#include <stdexcept>

#include "common/percent_encoding.h"
#include "tools/leveretctl/waiting.h"

namespace leveret::ctl {
namespace {

// The API, like RabbitMQ's, often says no more than "Not Found".
std::string what_is_missing(std::string_view method, const ApiClient::Path& path) {
  static const std::map<std::string, std::string> in_a_vhost{{"queues", "queue"},
                                                             {"exchanges", "exchange"},
                                                             {"policies", "policy"},
                                                             {"permissions", "permissions for"},
                                                             {"operator-policies", "operator policy"}};
  static const std::map<std::string, std::string> by_one_name{
      {"users", "user"},      {"connections", "connection"}, {"vhosts", "vhost"},     {"bindings", "vhost"},
      {"consumers", "vhost"}, {"definitions", "vhost"},      {"failed-jobs", "vhost"}};
  if (const auto kind = by_one_name.find(path[0]); kind != by_one_name.end() && path.size() == 2)
    return fmt::format("no {} '{}'", kind->second, path[1]);
  if (path[0] == "cluster" && path.size() == 3) return fmt::format("no node '{}'", path[2]);
  if (path[0] == "global-parameters" && path.size() == 2) return fmt::format("no global parameter '{}'", path[1]);
  if (path[0] == "vhost-limits" && path.size() == 3) return fmt::format("no vhost '{}'", path[1]);
  if (path[0] == "topic-permissions" && path.size() == 4)
    return fmt::format("no topic permission for '{}' on exchange '{}' in vhost '{}'", path[2], path[3], path[1]);
  if (path[0] == "parameters" && path.size() == 4) {
    return method == "PUT" ? fmt::format("no vhost '{}'", path[2])
                           : fmt::format("no {} parameter '{}' in vhost '{}'", path[1], path[3], path[2]);
  }
  const auto kind = in_a_vhost.find(path[0]);
  if (kind == in_a_vhost.end() || path.size() == 1) return fmt::format("not found: {}", fmt::join(path, " "));
  if (path.size() == 2 || method == "PUT") return fmt::format("no vhost '{}'", path[1]);
  if (path.size() >= 5 && path[3] == "values")
    return fmt::format("no {} for '{}' in exchange '{}'", path.size() == 5 ? "value" : path[5], path[4], path[2]);
  return fmt::format("no {} '{}' in vhost '{}'", kind->second, path[2], path[1]);
}

// The broker says nothing until such a request is done, and the time for that grows with its data, or depends on
// an election.
bool may_take_long(std::string_view method, const ApiClient::Path& path) {
  return method == "DELETE" || path.front() == "backups" || path.front() == "definitions" ||
         (method == "POST" && (path.back() == "move" || path.front() == "cluster"));
}

}  // namespace

ApiClient::ApiClient(Address address, std::chrono::milliseconds timeout)
    : address_(std::move(address)), timeout_(timeout) {
  http_.set(CURLOPT_USERNAME, address_.user.c_str());
  http_.set(CURLOPT_PASSWORD, address_.password_or_default());
  // The API is reached as AMQP is, and a proxy that is set for the web has no need of the password.
  http_.set(CURLOPT_PROXY, "");
}

json::value ApiClient::send(const char* method, const Path& path, const json::value& body, const Query& query) {
  return parse_answer(send_text(method, path, body.is_null() ? std::nullopt : std::optional(serialize(body)), query));
}

std::string ApiClient::send_text(const char* method, const Path& path, std::optional<std::string_view> body,
                                 const Query& query, const std::string& doing, const HttpClient::OnBody& on_body) {
  std::string url = origin() + address_.path + "/api";
  for (const std::string& segment : path) url += '/' + percent_encoded(segment);
  char separator = '?';
  for (const auto& [name, value] : query) url += std::exchange(separator, '&') + name + '=' + percent_encoded(value);

  auto [status, text] = await_answer(method, url, body, doing, may_take_long(method, path), on_body);
  if (status / 100 == 2) return std::move(text);
  if (status == 0) throw std::runtime_error(fmt::format("no answer from {}: {}", origin(), text));

  json::error_code absent;
  const json::value failure = json::parse(text, absent);
  const json::value* given = failure.find_pointer("/reason", absent);
  std::string reason =
      given != nullptr ? plain_text(*given) : fmt::format("{} answers with status {}", origin(), status);
  if (status == 404 && address_.path.ends_with("/api"))
    reason = fmt::format("nothing is at {}{}/api; leave /api off the address", origin(), address_.path);
  if (reason == "Not Found") reason = what_is_missing(method, path);
  if (reason == "vhost_or_user_not_found") reason = "no such user, or no such vhost";
  for (const auto& [role, tag] : {std::pair{"management", "management"},
                                  {"monitor", "monitoring"},
                                  {"policymaker", "policymaker"},
                                  {"administrator", "administrator"}}) {
    if (reason == fmt::format("Not {} user", role))
      reason = fmt::format("user '{}' needs the {} tag", address_.user, tag);
  }
  if (reason == "Not_Authorized") {
    reason = address_.has_only_certificate() ? "the HTTP API needs a user and password, even with a client certificate"
                                             : fmt::format("wrong user or password for '{}'", address_.user);
  }
  throw std::runtime_error(reason);
}

void ApiClient::get_each(const Path& path, const Query& query, const std::function<void(json::object)>& on_item) {
  json::stream_parser parser({}, deep_json());
  bool is_in_item = false;
  bool has_ended = false;
  send_text("GET", path, std::nullopt, query, "", [&](std::string_view part) {
    while (!part.empty() && !has_ended) {
      if (!is_in_item) {
        part.remove_prefix(std::min(part.find_first_not_of("[, \r\n"), part.size()));
        has_ended = part.starts_with(']');
        is_in_item = !part.empty() && !has_ended;
        continue;
      }
      part.remove_prefix(parser.write_some(part.data(), part.size()));
      is_in_item = !parser.done();
      if (is_in_item) continue;
      on_item(std::move(parser.release().as_object()));
      parser.reset();
    }
  });
  if (!has_ended) throw std::runtime_error(fmt::format("the list from {} broke off", origin()));
}

std::string ApiClient::origin() const { return fmt::format("{}://{}", address_.scheme(), address_.host_and_port()); }

HttpClient::Answer ApiClient::await_answer(const char* method, const std::string& url,
                                           std::optional<std::string_view> body, const std::string& doing, bool is_long,
                                           const HttpClient::OnBody& on_body) {
  Progress progress(doing);
  Clock::time_point last_heard = Clock::now();
  std::int64_t last_bytes = 0;
  bool has_timed_out = false;
  HttpClient::Answer answer = http_.request(
      method, url, {"Content-Type: application/json"}, body,
      [&](std::int64_t bytes) {
        if (!doing.empty()) progress.show();
        if (std::exchange(last_bytes, bytes) == bytes) {
          if (timeout_.count() == 0 || Clock::now() < last_heard + timeout_) return true;
          has_timed_out = has_timed_out || !is_long || !is_broker_alive();
        }
        last_heard = Clock::now();
        return !has_timed_out;
      },
      on_body);
  if (!has_timed_out) return answer;
  return {0, fmt::format("it has been silent for {} s{}; see --api-timeout",
                         std::chrono::duration<double>(timeout_).count(),
                         std::string_view(method) == "GET" ? "" : ", and may yet do what was asked")};
}

bool ApiClient::is_broker_alive() const {
  // NOLINTNEXTLINE(misc-const-correctness): each of the calls below changes it.
  HttpClient probe(address_.tls, 0);
  probe.set(CURLOPT_PROXY, "");
  probe.set(CURLOPT_TIMEOUT_MS, static_cast<long>(timeout_.count()));
  return probe.request("GET", origin() + address_.path + "/health", {}, std::nullopt).status == 200;
}

json::parse_options deep_json() {
  json::parse_options options;
  options.max_depth = 128;
  return options;
}

json::value parse_answer(std::string_view text) {
  json::error_code error;
  json::value value = text.empty() ? json::value() : json::parse(text, error, {}, deep_json());
  if (error) throw std::runtime_error("the answer is not a broker's: it is not JSON");
  return value;
}

}  // namespace leveret::ctl
