#pragma once

#include <curl/curl.h>
#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace leveret::ctl {

// Makes one request at a time, and keeps its connection for the next. It follows no redirect.
class HttpClient {
 public:
  struct Answer {
    long status = 0;   // Zero if none came.
    std::string body;  // Or else the cause.
  };

  // Unless it `keeps_bodies`, it reads and drops them.
  explicit HttpClient(bool keeps_bodies);

  void set(CURLoption option, auto value) { curl_easy_setopt(curl_.get(), option, value); }
  // `on_wait` is called about once a second.
  [[nodiscard]] Answer request(
      const char* method, const std::string& url, const std::vector<std::string>& headers,
      std::optional<std::string_view> body, std::function<void()> on_wait = [] {});

 private:
  std::unique_ptr<CURL, void (*)(CURL*)> curl_;
  bool keeps_bodies_;
};

}  // namespace leveret::ctl
