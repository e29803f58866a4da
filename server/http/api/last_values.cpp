#include <set>

#include "server/base/topic_trie.h"
#include "server/http/api/handlers.h"
#include "server/http/api/message_json.h"
#include "server/http/json_text.h"
#include "server/http/listing.h"

namespace leveret::http {
namespace {

Exchange& cache_for(const Call& call, Right right) { return suitable_exchange(call, right, is_cache); }

// Returns `entry`, or null if it has expired and has yet to be removed.
const KeptMessage* current(const Call& call, const KeptMessage* entry) {
  return entry != nullptr && entry->deadline() > call.now() ? entry : nullptr;
}

json::object entry_json(const Call& call, const KeptMessage& entry) {
  return {{"key", entry.key()},
          {"revision", entry.revision()},
          {"updated_at", to_json(entry.put_at())},
          {"age_ms", std::chrono::floor<Milliseconds>(call.now() - entry.put_at()).count()},
          {"expires_at", to_json(entry.deadline())}};
}

json::object value_json(const Call& call, MessageMap& values, const KeptMessage& entry) {
  json::object object = message_json(*values.message(entry), payload_form_in_query(call));
  const json::object more = entry_json(call, entry);
  object.insert(more.begin(), more.end());
  return object;
}

// Visits the values in no order. `visit` is told whether a value matches the query's topic pattern, and may erase it.
Task each_value(Call& call, Right right, std::function<void(Exchange&, const KeptMessage&, bool matches)> visit) {
  const std::string text = call.target.query("pattern").value_or("#");
  if (text.size() > protocol::max_short_string) throw bad_request("the pattern is longer than the limit of 255 bytes");
  const TopicPattern pattern(text);
  for (std::size_t index = 0;;) {
    Exchange& cache = cache_for(call, right);
    const MessageMap& values = cache.kept_messages();
    for (; index < values.end_index() && !call.is_turn_over(); ++index) {
      if (const KeptMessage* entry = current(call, values.at_index(index)))
        visit(cache, *entry, pattern.matches(entry->key()));
    }
    if (index >= values.end_index()) break;
    co_await call.pause();
    if (right == Right::write && call.broker().gate().is_full()) co_await call.await_sync();
  }
}

}  // namespace

// A page is in the order of keys. The whole list is in the order that is cheapest to read.
Task list_values(Call& call) {
  call.shows_values = true;
  Listing listing(call);
  const std::optional<std::uint64_t> kept =
      call.target.query("sort") || call.target.flag("sort_reverse") ? std::nullopt : listing.page_end();
  std::set<std::string> first_keys;
  co_await each_value(call, Right::read, [&](Exchange& cache, const KeptMessage& entry, bool matches) {
    if (!matches || !listing.passes_filter(entry.key())) return listing.count_unshown(false);
    if (!kept) return listing.add(entry.key(), [&] { return value_json(call, cache.kept_messages(), entry); });
    if (first_keys.size() == *kept) {
      listing.count_unshown(true);
      if (entry.key() > *first_keys.rbegin()) return;
      first_keys.erase(std::prev(first_keys.end()));
    }
    first_keys.insert(entry.key());
  });
  while (!first_keys.empty()) {
    MessageMap& values = cache_for(call, Right::read).kept_messages();
    for (; !first_keys.empty() && !call.is_turn_over(); first_keys.erase(first_keys.begin())) {
      const KeptMessage* entry = values.find(*first_keys.begin());
      if (entry != nullptr) listing.add(entry->key(), [&] { return value_json(call, values, *entry); });
    }
    co_await call.pause();
  }
  co_await listing.finish();
}

Task show_value(Call& call) {
  call.shows_values = true;
  const MessageMap& values = cache_for(call, Right::read).kept_messages();
  const KeptMessage& entry = found(current(call, values.find(call.target["key"])));
  return write_message(call, values.message(entry), payload_form_in_query(call), entry_json(call, entry),
                       [&call](json::object value) { reply_with_columns(call, std::move(value)); });
}

void delete_value(Call& call) {
  Exchange& cache = cache_for(call, Right::write);
  cache.delete_value(found(current(call, cache.kept_messages().find(call.target["key"]))));
}

Task purge_values(Call& call) {
  std::uint64_t deleted = 0;
  co_await each_value(call, Right::write, [&](Exchange& cache, const KeptMessage& entry, bool matches) {
    if (!matches) return;
    cache.delete_value(entry);
    ++deleted;
  });
  call.reply(json::object({{"deleted", deleted}}));
}

}  // namespace leveret::http
