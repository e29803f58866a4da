#include <boost/algorithm/string.hpp>
#include <set>
#include <span>

#include "server/base/topic_trie.h"
#include "server/broker/topology_events.h"
#include "server/http/api/handlers.h"
#include "server/http/api/message_json.h"
#include "server/http/api/publishing.h"
#include "server/http/exchange_kinds.h"
#include "server/http/json_text.h"
#include "server/http/listing.h"

namespace leveret::http {
namespace {

Exchange& cache_for(const Call& call, Right right) { return suitable_exchange(call, right, is_cache); }

// Also checks the user's right to the key in the path.
Exchange& cache_for_key(const Call& call, Right right) {
  Exchange& cache = cache_for(call, right);
  require(call.access().authorize_key(right, cache, call.target["key"]));
  return cache;
}

// Returns `entry`, or null if it has expired and has yet to be removed.
const KeptMessage* current(const Call& call, const MessageMap& values, const KeptMessage* entry) {
  return entry != nullptr && values.deadline_of(*entry) > call.now() ? entry : nullptr;
}

const KeptMessage* value_in_path(const Call& call, const MessageMap& values) {
  return current(call, values, values.find(call.target["key"]));
}

std::string entity_tag(std::uint64_t revision) { return fmt::format(R"("{}")", revision); }

// Whether a header's list has the revision, with or without quotes. "*" stands for any, and 0 for an absent key.
bool lists_revision(const Call& call, Header header, std::uint64_t revision) {
  std::vector<std::string> tags;
  boost::split(tags, std::string(call.request[header]), boost::is_any_of(","));
  bool is_listed = false;
  for (std::string& tag : tags) {
    boost::trim_if(tag, boost::is_any_of(" \t\""));
    if (tag != "*" && (tag.empty() || !boost::all(tag, boost::is_digit())))
      throw bad_request("{}: expected revisions, or *", std::string(to_string(header)));
    is_listed |= tag == "*" ? revision != 0 : tag == std::to_string(revision);
  }
  return is_listed;
}

// Returns the key's revision, or zero if it is absent.
std::uint64_t check_conditions(Call& call, const MessageMap& values) {
  const KeptMessage* entry = value_in_path(call, values);
  const std::uint64_t revision = entry != nullptr ? entry->revision() : 0;
  const auto has = [&](Header header) { return call.request.count(header) > 0; };
  if ((has(Header::if_match) && !lists_revision(call, Header::if_match, revision)) ||
      (has(Header::if_none_match) && lists_revision(call, Header::if_none_match, revision))) {
    call.shows_values = true;
    throw Failure(Status::precondition_failed, "precondition_failed",
                  entry != nullptr ? fmt::format("the key is at revision {}", revision) : "the key is absent");
  }
  return revision;
}

json::object entry_json(const Call& call, const MessageMap& values, const KeptMessage& entry) {
  json::object object{{"key", entry.key()},
                      {"revision", entry.revision()},
                      {"updated_at", to_json(entry.put_at())},
                      {"age_ms", std::chrono::floor<Milliseconds>(call.now() - entry.put_at()).count()},
                      {"expires_at", to_json(values.deadline_of(entry))}};
  if (call.target.flag("raw")) add_unless_text(object, "raw_key", entry.key());
  if (call.wants_details()) {
    const HostAccess access = call.access();
    const Exchange& cache = cache_for(call, Right::read);
    object["may_write"] = !access.authorize_exchange(Right::write, cache.name()) &&
                          !access.authorize_key(Right::write, cache, entry.key());
    object["may_delete"] = object["may_write"].get_bool() && !access.authorize_forwarding(cache.name(), entry.key());
  }
  return object;
}

json::object value_json(const Call& call, MessageMap& values, const KeptMessage& entry) {
  json::object object = message_json(*values.message(entry), payload_form_in_query(call));
  const json::object more = entry_json(call, values, entry);
  object.insert(more.begin(), more.end());
  return object;
}

// Visits the values whose keys the user has `right` to, in no order. `visit` is told whether a value matches the
// query's topic pattern and `name`, and may erase it.
Task each_value(Call& call, Right right, std::function<void(Exchange&, const KeptMessage&, bool matches)> visit) {
  const std::string text = call.target.query("pattern").value_or("#");
  if (text.size() > protocol::max_short_string) throw bad_request("the pattern is longer than the limit of 255 bytes");
  const TopicPattern pattern(text);
  const bool takes_all = text == "#";
  const TextFilter filter(call, "name");
  // Reading the clock costs more than passing over a key, or writing a small value.
  constexpr std::size_t keys_between_checks = 16;
  constexpr std::size_t small_value_bytes = 4096;
  for (std::size_t index = 0;;) {
    Exchange& cache = cache_for(call, right);
    const MessageMap& values = cache.kept_messages();
    const HostAccess access = call.access();
    const TopicPermission* permission = access.topic_permission(cache);
    const auto may_use = [&](std::string_view key) {
      return (permission == nullptr || permission->allows(right, key)) &&
             (right != Right::write || !access.authorize_forwarding(cache.name(), key));
    };
    for (bool is_turn_over = false; index < values.end_index() && !is_turn_over;) {
      const KeptMessage* entry = current(call, values, values.at_index(index++));
      const bool is_large = entry != nullptr && entry->body_bytes() > small_value_bytes;
      if (entry != nullptr && may_use(entry->key()))
        visit(cache, *entry, (takes_all || pattern.matches(entry->key())) && filter.passes(entry->key()));
      is_turn_over = (is_large || index % keys_between_checks == 0) && call.is_turn_over();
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
    if (!matches) return listing.count_unshown(false);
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
  const MessageMap& values = cache_for_key(call, Right::read).kept_messages();
  const KeptMessage& entry = found(value_in_path(call, values));
  call.response.set(Header::etag, entity_tag(entry.revision()));
  return write_message(call, values.message(entry), payload_form_in_query(call), entry_json(call, values, entry),
                       [&call](json::object value) { reply_with_columns(call, std::move(value)); });
}

Task show_history(Call& call) {
  call.shows_values = true;
  const std::string key = call.target["key"];
  const PayloadForm form = payload_form_in_query(call);
  const std::vector<KeyChange> changes = cache_for_key(call, Right::read).type().changes_of(key);
  if (changes.empty()) throw not_found();
  const std::size_t count = std::min<std::uint64_t>(call.target.number("count", changes.size()), changes.size());
  call.write("[");
  bool is_first = true;
  for (const KeyChange& change : std::span(changes).last(count)) {
    const MessagePtr message = cache_for_key(call, Right::read).type().message_of(key, change);
    if (!message) continue;
    if (!std::exchange(is_first, false)) call.write(",");
    json::object more{{"key", key},
                      {"revision", change.revision},
                      {"updated_at", to_json(change.time)},
                      {"deleted", change.is_deletion}};
    co_await write_item(call, message, form, std::move(more));
    if (call.is_turn_over()) co_await call.pause();
  }
  call.write("]");
}

// Nothing is awaited between the conditions and the publish, so no other update can fall between them.
Task put_value(Call& call) {
  std::ignore = cache_for_key(call, Right::write);
  if (call.target["key"].size() > protocol::max_short_string)
    throw bad_request("the key is longer than the limit of 255 bytes");
  const MessagePtr message = co_await message_in_body(call, call.target["key"]);
  co_await call.await_room();
  Exchange& cache = cache_for_key(call, Right::write);
  if (cache.type().only_routes(*message))
    throw bad_request("the cache would not keep this message; publish it instead");
  const MessageMap& values = cache.kept_messages();
  const std::uint64_t before = check_conditions(call, values);
  const bool is_refused = publish_in_path(call, message).refused;
  const KeptMessage* entry = values.find(message->routing_key());
  const std::uint64_t revision = entry != nullptr ? entry->revision() : 0;
  // A full queue also refuses the message, but the cache has then taken it.
  if (is_refused && revision == before) throw bad_request("the message was refused: a condition did not hold");
  if (entry != nullptr) call.response.set(Header::etag, entity_tag(revision));
  call.reply(json::object({{"key", message->routing_key()}, {"revision", revision}}),
             before == 0 && entry != nullptr ? Status::created : Status::ok);
}

void delete_value(Call& call) {
  Exchange& cache = cache_for_key(call, Right::write);
  // The deletion goes on to any cache that this one leads to.
  require(call.access().authorize_forwarding(cache.name(), call.target["key"]));
  std::ignore = check_conditions(call, cache.kept_messages());
  cache.delete_value(found(value_in_path(call, cache.kept_messages())));
  events::value_changed(cache, call.target["key"], "deleted");
}

Task purge_values(Call& call) {
  // An expression that is too costly must be refused before anything is deleted.
  if (call.target.query("at_most") || call.target.flag("use_regex")) {
    std::uint64_t matching = 0;
    co_await each_value(call, Right::write,
                        [&](Exchange&, const KeptMessage&, bool matches) { matching += matches ? 1 : 0; });
    if (matching > call.target.number("at_most", matching))
      throw Failure(Status::precondition_failed, "precondition_failed", fmt::format("{} keys match now", matching));
  }
  events::exchange_purged(cache_for(call, Right::write), call.target.query("pattern").value_or("#"),
                          call.target.query("name").value_or(""));
  std::uint64_t deleted = 0;
  co_await each_value(call, Right::write, [&](Exchange& cache, const KeptMessage& entry, bool matches) {
    if (!matches) return;
    cache.delete_value(entry);
    ++deleted;
  });
  call.reply(json::object({{"deleted", deleted}}));
}

}  // namespace leveret::http
