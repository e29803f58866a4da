#include "tools/leveretctl/http_client.h"

#include <array>
#include <exception>
#include <new>

#include "common/version.h"
#include "tools/leveretctl/output.h"

namespace leveret::ctl {
namespace {

// Takes an answer's body from libcurl, through which no exception may pass.
struct BodySink {
  CURL* curl;
  std::string& kept;
  std::size_t kept_bytes;
  const HttpClient::OnBody& on_body;
  std::exception_ptr failure;

  bool take(std::string_view part) {
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    try {
      if (on_body && status / 100 == 2) {
        on_body(part);
      } else {
        append_keeping_end(kept, part, kept_bytes);
      }
    } catch (...) {
      failure = std::current_exception();
    }
    return !failure;
  }
};

}  // namespace

HttpClient::HttpClient(TlsFiles tls, std::size_t kept_bytes)
    : curl_(curl_easy_init(), curl_easy_cleanup), kept_bytes_(kept_bytes), tls_(std::move(tls)) {
  if (!curl_) throw std::bad_alloc();
  set(CURLOPT_USERAGENT, ("leveretctl/" + std::string(version)).c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_CONNECTTIMEOUT, 10L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_NOPROGRESS, 0L);
  // A name may be "..".
  set(CURLOPT_PATH_AS_IS, 1L);
  set(
      CURLOPT_WRITEFUNCTION, +[](char* bytes, std::size_t, std::size_t count, void* sink) {
        return static_cast<BodySink*>(sink)->take({bytes, count}) ? count : 0;
      });
  set(
      CURLOPT_XFERINFOFUNCTION, +[](void* on_wait, curl_off_t, curl_off_t received, curl_off_t, curl_off_t sent) {
        return (*static_cast<OnWait*>(on_wait))(received + sent) ? 0 : 1;
      });
  if (!tls_.authorities.empty()) {
    // libcurl has the system's authorities twice, as a file and as a folder.
    set(CURLOPT_CAINFO, nullptr);
    set(CURLOPT_CAPATH, nullptr);
  }
  set(CURLOPT_SSL_CTX_DATA, &tls_);
  set(
      CURLOPT_SSL_CTX_FUNCTION, +[](CURL*, void* context, void* files) {
        return prepare_tls(static_cast<SSL_CTX*>(context), *static_cast<TlsFiles*>(files)) ? CURLE_OK
                                                                                           : CURLE_SSL_CERTPROBLEM;
      });
}

HttpClient::Answer HttpClient::request(const char* method, const std::string& url,
                                       const std::vector<std::string>& headers, std::optional<std::string_view> body,
                                       OnWait on_wait, const OnBody& on_body) {
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> list(curl_slist_append(nullptr, "Expect:"),
                                                                curl_slist_free_all);
  for (const std::string& header : headers) curl_slist_append(list.get(), header.c_str());
  Answer answer;
  std::array<char, CURL_ERROR_SIZE> cause{};
  if (body) {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body->size()));
    set(CURLOPT_POSTFIELDS, body->empty() ? "" : body->data());
  } else {
    set(CURLOPT_HTTPGET, 1L);
  }
  set(CURLOPT_CUSTOMREQUEST, method);
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_HTTPHEADER, list.get());
  BodySink sink{curl_.get(), answer.body, kept_bytes_, on_body};
  set(CURLOPT_WRITEDATA, &sink);
  set(CURLOPT_XFERINFODATA, &on_wait);
  set(CURLOPT_ERRORBUFFER, cause.data());
  const CURLcode result = curl_easy_perform(curl_.get());
  set(CURLOPT_ERRORBUFFER, nullptr);
  if (sink.failure) std::rethrow_exception(sink.failure);
  if (auto failure = take_tls_failure(); failure && result != CURLE_OK) return {0, std::move(*failure)};
  // OpenSSL has accepted the certificate, and libcurl's own check is of the host.
  if (result == CURLE_PEER_FAILED_VERIFICATION) return {0, wrong_host_text};
  if (result == CURLE_UNSUPPORTED_PROTOCOL) return {0, "it does not speak HTTP"};
  if (result != CURLE_OK) return {0, cause[0] != '\0' ? cause.data() : curl_easy_strerror(result)};
  curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &answer.status);
  return answer;
}

}  // namespace leveret::ctl
