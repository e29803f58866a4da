#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "tools/leveretctl/address.h"
#include "tools/leveretctl/http_client.h"
#include "tools/leveretctl/output.h"

namespace leveret::ctl {

// Calls a broker's HTTP API. Any failure is thrown as std::runtime_error, with the broker's reason.
class ApiClient {
 public:
  using Path = std::vector<std::string>;  // The segments after /api.
  using Query = std::map<std::string, std::string>;

  // A request fails once the broker has been silent for `timeout`, unless that is zero.
  ApiClient(Address address, std::chrono::milliseconds timeout);

  [[nodiscard]] json::value get(const Path& path, const Query& query = {}) { return send("GET", path, nullptr, query); }
  // Null stands for no body, in the request and in the answer.
  json::value send(const char* method, const Path& path, const json::value& body = nullptr, const Query& query = {});
  // `doing` labels the request's progress. If it is empty, no progress is shown.
  std::string send_text(const char* method, const Path& path, std::optional<std::string_view> body, const Query& query,
                        const std::string& doing = "waiting for the broker", const HttpClient::OnBody& on_body = {});
  // Hands over the objects of a list as they come, so that its length does not matter.
  void get_each(const Path& path, const Query& query, const std::function<void(json::object)>& on_item);

 private:
  [[nodiscard]] std::string origin() const;
  [[nodiscard]] HttpClient::Answer await_answer(const char* method, const std::string& url,
                                                std::optional<std::string_view> body, const std::string& doing,
                                                bool is_long, const HttpClient::OnBody& on_body);
  [[nodiscard]] bool is_broker_alive() const;

  Address address_;
  std::chrono::milliseconds timeout_;
  HttpClient http_{address_.tls};
};

// Returns the options for JSON with a message in it, whose headers may be nested 100 deep.
[[nodiscard]] json::parse_options deep_json();
[[nodiscard]] json::value parse_answer(std::string_view text);

}  // namespace leveret::ctl
