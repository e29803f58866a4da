#include "tools/leveretctl/moving/migrate_values.h"

#include <algorithm>
#include <fmt/format.h>
#include <map>

#include "tools/leveretctl/moving/headers.h"
#include "tools/leveretctl/moving/target.h"

namespace leveret::ctl {
namespace {

// RabbitMQ's plugin gives a value only to a new binding. It has the routing key that it was published with, which is
// another if it came by CC, so the keys are read one at a time. On Leveret, one key may be a pattern for many.
std::map<std::string, RawMessage> values_for(AmqpLink& link, const std::string& queue, const std::string& cache,
                                             const std::string& key) {
  link.bind(queue, cache, key);
  link.unbind(queue, cache, key);
  std::map<std::string, RawMessage> values;
  while (auto delivery = link.get_raw(queue)) {
    link.acknowledge(delivery->tag);
    RawMessage& value = delivery->message;
    const bool is_from_leveret = link.is_to_leveret();
    if (is_from_leveret && !header_of(value, "x-lvc-replay").as_boolean()) continue;
    if (!is_from_leveret) value.routing_key = key;
    values[value.routing_key] = value;
  }
  return values;
}

// A value here may be newer, so each write is on the condition that there is none.
class ValueWriter {
 public:
  ValueWriter(const Migration& migration, MigratedCache& cache)
      : migration_(migration), cache_(cache), broker_(migration.target(cache.vhost)), link_(broker_) {
    link_.use_confirms({.on_confirm = [this](std::uint64_t number, bool is_refused) {
      std::string key = std::move(unconfirmed_.extract(number).mapped());
      if (is_refused) {
        refused_.push_back(std::move(key));
      } else {
        ++cache_.moved;
      }
    }});
  }

  void write(RawMessage value) {
    if (!written_.insert(value.routing_key).second) return;
    remove_headers(value.properties, {"x-lvc-replay", "x-lvc-revision"});
    set_header(value.properties, "x-lvc-if-revision", [](FieldWriter& field) { field.integer(0); });
    const Target target{.kind = Target::Kind::cache, .name = cache_.name, .impersonates = migration_.impersonates};
    const Target::Publication publication = target.publication_of(value, broker_, false);
    unconfirmed_[link_.publish_raw(publication.destination, value.body, publication.properties)] = value.routing_key;
    link_.await_confirms(usual_prefetch);
  }

  // A nack does not say whether the condition failed, or a limit was reached.
  void finish() {
    link_.await_confirms();
    const auto kept = static_cast<std::uint64_t>(std::ranges::count_if(refused_, [&](const std::string& key) {
      return !migration_.to.try_get({"exchanges", cache_.vhost, cache_.name, "values", key}).empty();
    }));
    if (kept > 0) cache_.note = fmt::format("kept {} that had a value here already", kept);
    cache_.left += refused_.size() - kept;
    if (refused_.size() > kept) cache_.problem = "values were refused here, as they are at a limit";
  }

 private:
  const Migration& migration_;
  MigratedCache& cache_;
  Address broker_;
  std::set<std::string> written_;
  std::map<std::uint64_t, std::string> unconfirmed_;
  std::vector<std::string> refused_;
  AmqpLink link_;
};

}  // namespace

void migrate_values(const Migration& migration, MigratedCache& cache) {
  if (cache.keys.empty()) return;
  try {
    ValueWriter writer(migration, cache);
    AmqpLink source(migration.source(cache.vhost));
    const std::string queue = source.declare_own_queue();
    Progress progress(printable(fmt::format("keys of '{}' in '{}'", cache.name, cache.vhost)));
    for (const std::string& key : cache.keys) {
      if (is_stop_requested()) break;
      for (auto& entry : values_for(source, queue, cache.name, key)) writer.write(std::move(entry.second));
      progress.show(cache.keys.size() - --cache.left, cache.keys.size());
    }
    writer.finish();
  } catch (const std::runtime_error& error) {
    cache.problem = error.what();
  }
}

}  // namespace leveret::ctl
