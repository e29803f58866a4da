#pragma once

#include <cstdint>
#include <curl/curl.h>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/leveretctl/tls.h"

namespace leveret::ctl {

// Makes one request at a time, and keeps its connection for the next. It follows no redirect.
class HttpClient {
 public:
  struct Answer {
    long status = 0;   // Zero if no answer came.
    std::string body;  // With no answer, this is the cause.
  };

  // This is called about once a second, with the bytes of both bodies so far. Returns false to abandon the request.
  using OnWait = std::function<bool(std::int64_t bytes)>;

  // This is given the body of a success as it comes, in place of the Answer. What it throws is thrown from request().
  using OnBody = std::function<void(std::string_view part)>;

  // An Answer keeps only the last `kept_bytes` of a body.
  explicit HttpClient(TlsFiles tls, std::size_t kept_bytes = std::string::npos);
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;

  void set(CURLoption option, auto value) { curl_easy_setopt(curl_.get(), option, value); }
  [[nodiscard]] Answer request(
      const char* method, const std::string& url, const std::vector<std::string>& headers,
      std::optional<std::string_view> body, OnWait on_wait = [](std::int64_t) { return true; },
      const OnBody& on_body = {});

 private:
  std::unique_ptr<CURL, void (*)(CURL*)> curl_;
  std::size_t kept_bytes_;
  TlsFiles tls_;
};

}  // namespace leveret::ctl
