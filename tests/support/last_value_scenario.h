#pragma once

#include "tests/support/scenario.h"

namespace leveret::test {

// A scenario with a queue "q", and an exchange "lvc" once declare() has been called.
class LastValueScenario : public Scenario {
 protected:
  explicit LastValueScenario(const Limits& limits = {}) : Scenario(limits) { client.declare_queue("q"); }

  void declare(const Fields& arguments = {}) { client.declare_exchange("lvc", "x-lvc", true, arguments); }
  void put(std::string_view key, std::string_view body, const Fields& headers = {}) {
    client.publish("lvc", key, body, {.headers = headers});
  }
  void merge(std::string_view key, std::string_view patch) { put(key, patch, {{"x-lvc-op", "merge"}}); }
  void erase(std::string_view key) { put(key, "", {{"x-lvc-op", "delete"}}); }

  void set_policy(std::string_view definition) {
    broker.import(R"({"policies": [{"name": "p", "pattern": "^lvc$", "definition": {)" + std::string(definition) +
                  "}}]}");
  }

  struct Read {
    Strings changes;  // "key=body", "key deleted" or "reset".
    std::int64_t revision = 0;
  };

  // What a one-off binding with these arguments gets, in order.
  Read read(std::string_view pattern, Fields arguments = {}) {
    arguments.emplace_back("x-lvc-snapshot", "only");
    arguments.emplace_back("x-lvc-end-marker", true);
    other.declare_queue("probe", {}, false);
    other.bind("probe", "lvc", pattern, arguments);
    Read all;
    while (const auto message = other.get("probe")) {
      if (message->headers().find("x-lvc-snapshot-end")) {
        all.revision = message->headers()["x-lvc-revision"].as_integer().value_or(0);
      } else if (message->headers().find("x-lvc-reset")) {
        all.changes.emplace_back("reset");
      } else {
        all.changes.push_back(message->routing_key +
                              (message->headers().find("x-lvc-op") ? " deleted" : '=' + message->body));
      }
    }
    return all;
  }
  Strings history(std::string_view pattern) { return read(pattern, {{"x-lvc-history", 1000}}).changes; }
  Strings since(std::int64_t revision, std::string_view pattern = "#") {
    return read(pattern, {{"x-lvc-since", revision}}).changes;
  }

  // Empties the queue. Each is "key=body", and then any headers.
  Strings received(std::string_view queue = "q") {
    Strings all;
    while (const auto message = other.get(queue)) {
      all.push_back(message->routing_key + '=' + message->body);
      if (!message->headers().empty()) all.back() += ' ' + show(message->headers());
    }
    return all;
  }

  // What a new binding would get, as sorted "key=body".
  Strings values(std::string_view pattern) {
    other.declare_queue("probe", {}, false);
    other.bind("probe", "lvc", pattern, {{"x-lvc-snapshot", "only"}});
    Strings all;
    while (const auto message = other.get("probe")) all.push_back(message->routing_key + '=' + message->body);
    std::ranges::sort(all);
    return all;
  }
};

}  // namespace leveret::test
