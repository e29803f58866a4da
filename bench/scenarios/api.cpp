#include "bench/scenarios/api.h"

#include <curl/curl.h>
#include <fmt/core.h>
#include <memory>

namespace leveret::perf {

std::string call_api(const OwnBroker& broker, const char* method, std::string_view path, std::string_view body) {
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(curl.get(), option, value); };
  const Address& address = broker.address();
  std::string answer;
  set(CURLOPT_URL, fmt::format("http://{}:{}/api{}", address.host, broker.http_port(), path).c_str());
  set(CURLOPT_PROXY, "");
  set(CURLOPT_USERNAME, address.user.c_str());
  set(CURLOPT_PASSWORD, address.password.c_str());
  set(CURLOPT_CUSTOMREQUEST, method);
  if (!body.empty()) {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    set(CURLOPT_POSTFIELDS, body.data());
  }
  set(CURLOPT_WRITEDATA, &answer);
  set(
      CURLOPT_WRITEFUNCTION, +[](char* bytes, std::size_t, std::size_t count, void* text) {
        static_cast<std::string*>(text)->append(bytes, count);
        return count;
      });
  if (const CURLcode result = curl_easy_perform(curl.get()); result != CURLE_OK)
    throw std::runtime_error(fmt::format("{} {} failed: {}", method, path, curl_easy_strerror(result)));
  long status = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &status);
  if (status >= 300) throw Refusal(fmt::format("{} {} was answered {} {}", method, path, status, answer));
  return answer;
}

}  // namespace leveret::perf
