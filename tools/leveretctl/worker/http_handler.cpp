#include <fmt/format.h>
#include <memory>

#include "common/percent_encoding.h"
#include "tools/leveretctl/http_client.h"
#include "tools/leveretctl/worker/error_output.h"
#include "tools/leveretctl/worker/job.h"

namespace leveret::ctl {
namespace {

// What a publisher chose is escaped, so that it cannot end its header and begin another.
std::vector<std::string> request_headers(const Job& job, const std::string& queue) {
  std::vector<std::string> headers{"X-Leveret-Queue: " + percent_encoded(queue)};
  if (job.is_batch) {
    headers.emplace_back("Content-Type: application/json");
    return headers;
  }
  const Delivery& delivery = job.attempts.front().delivery;
  const auto property = [&](const char* name) { return plain_text(delivery.property(name)); };
  headers.push_back("Content-Type: " + (property("content_type").empty() ? "application/octet-stream"
                                                                         : printable(property("content_type"))));
  // libcurl leaves out those that are empty.
  headers.push_back("Content-Encoding:" + printable(property("content_encoding")));
  headers.push_back("X-Leveret-Message-Id:" + percent_encoded(property("message_id")));
  headers.push_back("X-Leveret-Routing-Key:" + percent_encoded(delivery.routing_key));
  headers.push_back(fmt::format("X-Leveret-Attempt: {}", job.attempts.front().number));
  return headers;
}

}  // namespace

Handler http_handler(const WorkerOptions& options) {
  auto client = std::make_shared<HttpClient>(TlsFiles{options.url_authorities}, error_output_bytes);
  if (options.timeout) client->set(CURLOPT_TIMEOUT_MS, static_cast<long>(options.timeout->count()));
  return [client, &options](const Job& job) -> Outcome {
    using enum Outcome::Verdict;
    const auto [status, text] = client->request("POST", options.url, request_headers(job, options.queue), job.input());
    if (status == 0) return {retried, text};
    if (status / 100 == 2) return {};
    return {status == 408 || status == 429 || status / 100 == 5 ? retried : rejected,
            fmt::format("HTTP status {}", status), text};
  };
}

}  // namespace leveret::ctl
