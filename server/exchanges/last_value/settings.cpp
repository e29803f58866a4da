#include "server/exchanges/last_value/settings.h"

#include <algorithm>
#include <array>

namespace leveret::last_value {
namespace {

constexpr std::string_view policy_prefix = "lvc-";

// Reads what both an argument and a policy can set.
void lower_limits(Settings& settings, ArgumentReader& layer) {
  const auto lower = [&]<typename T>(T& limit, std::string_view name) {
    if (const auto given = layer.loose_positive(name)) limit = std::min(limit, static_cast<T>(*given));
  };
  lower(settings.ttl, "ttl");
  lower(settings.max_keys, "max-keys");
  lower(settings.max_bytes, "max-bytes");
  if (const auto history = layer.loose_whole("history", 1, Settings::most_history)) {
    settings.history =
        std::min(settings.history.value_or(Settings::most_history), static_cast<std::uint32_t>(*history));
    settings.shows_revisions = true;
  }
}

}  // namespace

Settings Settings::of(protocol::TableView arguments) {
  ArgumentReader reader(arguments, "", prefix);
  return read(reader);
}

Settings Settings::read(ArgumentReader& arguments) {
  arguments.allow_only(
      {"match", "ttl", "max-keys", "max-bytes", "skip-unchanged", "revisions", "history", "delete-memory"});
  Settings settings{.matches_topics = arguments.choice("match", {"exact", "topic"}) == 1};
  lower_limits(settings, arguments);
  settings.skips_unchanged = arguments.loose_flag("skip-unchanged");
  settings.shows_revisions |= arguments.loose_flag("revisions");
  if (const auto memory = arguments.loose_whole("delete-memory", 0)) settings.delete_memory = Milliseconds(*memory);
  return settings;
}

Settings Settings::under(protocol::TableView policy) const {
  ArgumentReader reader(policy, "", policy_prefix);
  Settings settings = *this;
  lower_limits(settings, reader);
  return settings;
}

protocol::MaybeError Settings::check_policy(protocol::TableView policy, std::string_view subject) {
  ArgumentReader reader(policy, subject, policy_prefix);
  Settings settings;
  lower_limits(settings, reader);
  return reader.error();
}

protocol::MaybeError Settings::check_same(const Settings& received, std::string_view subject) const {
  const auto show = [](const Settings& settings) {
    const auto limit = [](auto value, bool is_set) { return is_set ? fmt::format("'{}'", value) : "none"; };
    return std::array<std::pair<const char*, std::string>, 8>{{
        {"match", settings.matches_topics ? "'topic'" : "'exact'"},
        {"ttl", limit(settings.ttl.count(), settings.ttl != Milliseconds::max())},
        {"max-keys", limit(settings.max_keys, settings.max_keys != unlimited)},
        {"max-bytes", limit(settings.max_bytes, settings.max_bytes != unlimited)},
        {"skip-unchanged", fmt::format("'{}'", settings.skips_unchanged)},
        {"history", limit(settings.history.value_or(0), settings.history.has_value())},
        {"delete-memory", limit(settings.delete_memory.count(), true)},
        {"revisions", fmt::format("'{}'", settings.shows_revisions)},
    }};
  };
  const auto theirs = show(received);
  const auto ours = show(*this);
  const auto [their, our] = std::ranges::mismatch(theirs, ours);
  if (our == ours.end()) return std::nullopt;
  return refuse(protocol::ReplyCode::precondition_failed,
                "inequivalent arg '{}{}' for {}: received {} but current is {}", prefix, our->first, subject,
                their->second, our->second);
}

BindingSettings BindingSettings::of(protocol::TableView arguments) {
  ArgumentReader reader(arguments, "", prefix);
  return arguments.empty() ? BindingSettings() : read(reader);
}

BindingSettings BindingSettings::read(ArgumentReader& arguments) {
  arguments.allow_only({"snapshot", "end-marker", "history", "since", "values-only", "reset-after-crash"});
  const BindingSettings settings{
      static_cast<Snapshot>(arguments.choice("snapshot", {"first", "none", "only"})),
      arguments.loose_flag("end-marker"),
      static_cast<std::uint32_t>(arguments.loose_whole("history", 1, Settings::most_history).value_or(1)),
      arguments.loose_whole("since", 0),
      arguments.loose_flag("values-only"),
      arguments.loose_flag("reset-after-crash")};
  if (settings.snapshot == Snapshot::none && (settings.since || settings.history > 1))
    arguments.reject(settings.since ? "since" : "history", "it cannot be used without a snapshot");
  return settings;
}

}  // namespace leveret::last_value
