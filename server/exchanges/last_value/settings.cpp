#include "server/exchanges/last_value/settings.h"

#include <algorithm>
#include <array>

namespace leveret::last_value {

Settings Settings::of(protocol::TableView arguments) {
  ArgumentReader reader(arguments, "", prefix);
  return read(reader);
}

Settings Settings::read(ArgumentReader& arguments) {
  arguments.allow_only({"match", "ttl", "max-keys", "max-bytes", "skip-unchanged", "revisions"});
  const auto limit = [&](std::string_view name) {
    return static_cast<std::uint64_t>(arguments.loose_positive(name).value_or(-1));
  };
  return {.matches_topics = arguments.choice("match", {"exact", "topic"}) == 1,
          .ttl = Milliseconds(arguments.loose_positive("ttl").value_or(Milliseconds::max().count())),
          .max_keys = limit("max-keys"),
          .max_bytes = limit("max-bytes"),
          .skips_unchanged = arguments.loose_flag("skip-unchanged"),
          .shows_revisions = arguments.loose_flag("revisions")};
}

protocol::MaybeError Settings::check_same(const Settings& received, std::string_view subject) const {
  const auto show = [](const Settings& settings) {
    const auto limit = [](auto value, bool is_set) { return is_set ? fmt::format("'{}'", value) : "none"; };
    return std::array<std::pair<const char*, std::string>, 6>{{
        {"match", settings.matches_topics ? "'topic'" : "'exact'"},
        {"ttl", limit(settings.ttl.count(), settings.ttl != Milliseconds::max())},
        {"max-keys", limit(settings.max_keys, settings.max_keys != unlimited)},
        {"max-bytes", limit(settings.max_bytes, settings.max_bytes != unlimited)},
        {"skip-unchanged", fmt::format("'{}'", settings.skips_unchanged)},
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
  arguments.allow_only({"snapshot", "end-marker"});
  return {static_cast<Snapshot>(arguments.choice("snapshot", {"first", "none", "only"})),
          arguments.loose_flag("end-marker")};
}

}  // namespace leveret::last_value
