#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "tools/leveretctl/api_client.h"

namespace leveret::ctl {

// The options that every command has, and the ways to the broker that they give.
class Context {
 public:
  Context() = default;
  // Makes the context of a second broker, whose URI is in the option of that name.
  Context(std::string other_uri, const std::string& option, TlsFiles files, const Context& first)
      : uri(std::move(other_uri)),
        tls(std::move(files)),
        api_timeout(first.api_timeout),
        default_vhost_(first.chosen_vhost.value_or("/")),
        uri_option_(option),
        api_option_(option + "-api") {}

  std::string uri = "amqp://guest:guest@127.0.0.1:5672";
  std::string api_uri;
  std::optional<std::string> chosen_vhost;  // In place of the URI's.
  TlsFiles tls;
  std::chrono::milliseconds api_timeout = std::chrono::seconds(30);
  bool wants_json = false;

  [[nodiscard]] std::string vhost() const { return given().vhost; }
  // These two ask the broker for its other port, if the URI is for the other protocol.
  [[nodiscard]] Address amqp_address();
  [[nodiscard]] ApiClient& api();
  // Returns the API's object, or an empty one if it cannot be had. It is for commands that need no right to the API.
  [[nodiscard]] json::object try_get(const ApiClient::Path& path);

  // These print in the form that was asked for.
  void show(const json::value& rows, const std::vector<std::string>& columns) const;
  void show_result(const json::value& result, std::string_view sentence) const;

 private:
  [[nodiscard]] Address given() const;
  [[nodiscard]] Address api_address() const;

  std::string default_vhost_ = "/";  // For a URI that names none.
  std::string uri_option_ = "--uri";
  std::string api_option_ = "--api";
  std::optional<ApiClient> api_;
};

}  // namespace leveret::ctl
