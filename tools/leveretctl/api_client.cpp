#include "tools/leveretctl/api_client.h"

#include <fmt/format.h>
#include <stdexcept>

namespace leveret::ctl {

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
  if (reason == "Not Found") reason = fmt::format("not found: {}", fmt::join(path, " "));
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
