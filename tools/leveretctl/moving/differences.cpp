#include "tools/leveretctl/moving/differences.h"

#include <fmt/format.h>
#include <functional>

#include "tools/leveretctl/moving/members.h"

namespace leveret::ctl {
namespace {

constexpr std::size_t most_named = 5;

class Differences {
 public:
  // Adds one sentence for all the entries that match, and names the first few.
  void add(std::span<const json::value> entries, const std::function<bool(const json::value&)>& matches,
           std::string_view sentence) {
    std::vector<std::string> names;
    std::size_t count = 0;
    for (const json::value& entry : entries) {
      if (matches(entry) && ++count <= most_named)
        names.push_back(fmt::format("'{}' in '{}'", text_member(entry, "name"), text_member(entry, "vhost")));
    }
    if (count > most_named) names.push_back(fmt::format("and {} more", count - most_named));
    if (count > 0) sentences.push_back(fmt::format("{}: {}", sentence, fmt::join(names, ", ")));
  }

  std::vector<std::string> sentences;
};

auto has_member(std::string_view name, std::string_view text) {
  return [name, text](const json::value& entry) { return text_member(entry, name) == text; };
}

auto has_setting(const char* name) {
  return [name](const json::value& queue) { return queue_setting(queue, name).has_value(); };
}

}  // namespace

std::optional<std::uint64_t> queue_setting(const json::value& queue, const std::string& name) {
  const auto argument = count_member(member(queue, "arguments"), "x-" + name);
  const auto policy = count_member(member(queue, "effective_policy_definition"), name);
  if (argument && policy) return std::min(argument, policy);
  return argument ? argument : policy;
}

std::vector<std::string> differences_in(const json::value& definitions, const json::array& queues) {
  Differences found;
  const std::span<const json::value> listed(queues.data(), queues.size());
  found.add(listed, has_member("exclusive", "true"), "exclusive queues stay with their connections");
  found.add(listed, has_member("type", "quorum"), "a quorum queue has one copy, unless Leveret runs as a cluster");
  found.add(listed, has_member("type", "stream"), "a stream's offsets start again from 0");
  found.add(listed, has_setting("message-ttl"), "a message's TTL starts again when it arrives");
  found.add(listed, has_setting("expires"),
            "a queue that expires is deleted with its messages if no client comes in time");
  found.add(listed, has_setting("delivery-limit"),
            "a kill counts against the delivery limit of the messages in flight");
  found.add(listed, has_setting("max-length-bytes"), "a duplicate can push the oldest message out of a full queue");

  const auto exchanges = items_of(member(definitions, "exchanges"));
  found.add(exchanges, has_member("type", "x-lvc"), "last values come only for keys that are bound now, or in --keys");
  found.add(exchanges, has_member("type", "x-delayed-message"), "messages whose delay has not ended stay behind");
  found.add(
      exchanges, [](const json::value& exchange) { return text_member(exchange, "type").ends_with("-hash"); },
      "a key may hash to another queue than before");

  const auto parameters = items_of(member(definitions, "parameters"));
  found.add(parameters, has_member("component", "shovel"), "shovels run only under leveretctl shovel --definitions");
  found.add(parameters, has_member("component", "federation-upstream"), "there is no federation");
  return std::move(found.sentences);
}

}  // namespace leveret::ctl
