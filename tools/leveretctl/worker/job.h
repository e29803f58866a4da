#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tools/leveretctl/delivery.h"
#include "tools/leveretctl/worker/settings.h"

namespace leveret::ctl {

struct Attempt {
  Delivery delivery;
  std::uint64_t number = 1;

  [[nodiscard]] json::object to_json() const {
    json::object object = delivery.to_json();
    object["attempt"] = number;
    return object;
  }
};

// One run of a handler: a message, or a batch that succeeds or fails as one.
struct Job {
  std::vector<Attempt> attempts;
  bool is_batch = false;

  // Returns the body, or for a batch a JSON array of the messages.
  [[nodiscard]] std::string input() const {
    if (!is_batch) return attempts.front().delivery.body;
    json::array messages;
    for (const Attempt& attempt : attempts) messages.emplace_back(attempt.to_json());
    return serialize(messages);
  }
};

struct Outcome {
  enum class Verdict : std::uint8_t { succeeded, retried, rejected };

  Verdict verdict = Verdict::succeeded;
  std::string cause;
  std::string error_output;  // The end of a command's standard error, or of an HTTP answer's body.
};

// Does one job at a time, and returns when it is over. It throws if no job could succeed, which ends the worker.
using Handler = std::function<Outcome(const Job&)>;

// Each handler keeps a reference to `options`.
[[nodiscard]] Handler command_handler(const WorkerOptions& options);
[[nodiscard]] Handler http_handler(const WorkerOptions& options);

// Throws unless the program exists. Finding that out from a job would cost its message an attempt.
void require_program(const std::string& name);

}  // namespace leveret::ctl
