#pragma once

#include <algorithm>
#include <fmt/format.h>
#include <map>
#include <string>
#include <vector>

#include "tests/model/reference.h"

// An x-lvc exchange as its manual describes it, written for plainness.
namespace leveret::test::reference {

// A flat JSON object, whose names and values hold no commas or colons.
struct Document {
  std::vector<std::pair<std::string, std::string>> members;

  static Document parse(std::string_view text) {
    Document document;
    for (std::size_t begin = 1; begin + 1 < text.size();) {
      const std::size_t colon = text.find(':', begin);
      const std::size_t end = text.find_first_of(",}", colon);
      document.members.emplace_back(text.substr(begin, colon - begin), text.substr(colon + 1, end - colon - 1));
      begin = end + 1;
    }
    return document;
  }

  [[nodiscard]] std::string text() const {
    std::string out;
    for (const auto& [name, value] : members) out += fmt::format("{}{}:{}", out.empty() ? "" : ",", name, value);
    return '{' + out + '}';
  }
};

inline std::string patched(std::string_view text, std::string_view patch) {
  Document document = Document::parse(text);
  for (const auto& member : Document::parse(patch).members) {
    const auto found = std::ranges::find(document.members, member.first, &std::pair<std::string, std::string>::first);
    if (found == document.members.end()) {
      document.members.push_back(member);
    } else {
      *found = member;
    }
  }
  std::erase_if(document.members, [](const auto& member) { return member.second == "null"; });
  return document.text();
}

struct Cache {
  struct Value {
    std::string body;
    std::int64_t deadline;
    std::int64_t updated;
  };

  // All that has happened to a key, with an empty body for a delete.
  struct Changes {
    std::vector<std::string> bodies;
    std::int64_t sure = 0;  // How many of the last ones no limit can have taken.
  };

  std::int64_t ttl = forever;
  std::int64_t max_keys = forever;
  std::int64_t max_bytes = forever;

  std::map<std::string, Value> values;
  std::map<std::string, Changes> changes;
  std::int64_t now = 0;
  std::int64_t updates = 0;

  void put(const std::string& key, const std::string& body, std::int64_t expiration) {
    const std::int64_t life = std::min(ttl, expiration);
    values[key] = {body, life == forever ? forever : now + life, ++updates};
    note_change(key, body);
    evict();
  }

  void erase(const std::string& key) {
    if (values.contains(key)) note_change(key, "");
    values.erase(key);
  }

  void evict() {
    for (const auto& [key, value] : std::map(values)) {
      if (std::ssize(value.body) > max_bytes) evict(key);
    }
    while (std::ssize(values) > max_keys || bytes() > max_bytes) {
      const auto oldest = std::ranges::min_element(values, {}, [](const auto& entry) { return entry.second.updated; });
      evict(std::string(oldest->first));
    }
    if (max_bytes == forever) return;
    for (auto& [key, past] : changes) past.sure = 0;
  }

  void evict(const std::string& key) {
    values.erase(key);
    changes[key] = {{""}};
  }

  void note_change(const std::string& key, const std::string& body) {
    changes[key].bodies.push_back(body);
    changes[key].sure += max_bytes == forever ? 1 : 0;
  }

  void merge(const std::string& key, const std::string& patch, std::int64_t expiration) {
    put(key, patched(values.contains(key) ? values[key].body : "", patch), expiration);
  }

  void advance(std::int64_t duration) {
    now += duration;
    for (const auto& [key, value] : std::map(values)) {
      if (value.deadline <= now) erase(key);
    }
  }

  [[nodiscard]] std::int64_t bytes() const {
    std::int64_t total = 0;
    for (const auto& [key, value] : values) total += std::ssize(value.body);
    return total;
  }
};

}  // namespace leveret::test::reference
