// The routes that browsers use to follow a cache.

#include <boost/beast/http/rfc7230.hpp>
#include <boost/beast/http/write.hpp>
#include <boost/beast/websocket/rfc6455.hpp>
#include <boost/json/value_to.hpp>
#include <sstream>

#include "common/numbers.h"
#include "server/http/api/handlers.h"
#include "server/http/event_stream.h"
#include "server/http/json_text.h"
#include "server/http/sites.h"

namespace leveret::http {
namespace {

constexpr Milliseconds longest_token_life = std::chrono::days(366);

std::string pattern_to_follow(const Call& call) {
  const std::optional<std::string> asked = call.target.query("pattern");
  if (!call.grant) return asked.value_or("#");
  const Grant& grant = *call.grant;
  if (grant.host != call.target["vhost"] || grant.exchange != call.exchange_name() || (asked && !grant.covers(*asked)))
    throw not_authorised("the token is for another exchange or pattern");
  return asked.value_or(grant.pattern);
}

// A POST can name many patterns, for which a URL has no room.
std::vector<std::string> patterns_in_body(Call& call) {
  constexpr std::size_t most_patterns = 100;
  JsonEntry fields = call.fields();
  const json::value* given = fields.find("patterns");
  const json::array* items = given != nullptr ? given->if_array() : nullptr;
  if (items == nullptr || items->empty() || items->size() > most_patterns ||
      !std::ranges::all_of(*items, &json::value::is_string))
    fields.fail("patterns", fmt::format("expected an array of 1 to {} strings", most_patterns));
  return json::value_to<std::vector<std::string>>(*given);
}

// A browser repeats its first URL when it connects again, so the header counts first. An id that is not ours cannot be
// resumed from, just as 0 cannot.
std::optional<std::uint64_t> revision_to_resume(const Call& call) {
  const std::string_view id = call.request["Last-Event-ID"];
  if (!id.empty()) return std::max<std::int64_t>(parse_number<std::int64_t>(id).value_or(0), 0);
  if (!call.target.query("since")) return std::nullopt;
  return std::min<std::uint64_t>(call.target.number("since", 0), INT64_MAX);
}

std::string_view mqtt_subprotocol(const Call::Request& request) {
  std::string_view chosen;
  for (auto [field, end] = request.equal_range(Header::sec_websocket_protocol); field != end; ++field) {
    for (const std::string_view offered : boost::beast::http::token_list(field->value())) {
      if (offered == "mqtt" || (offered == "mqttv3.1" && chosen.empty())) chosen = offered;
    }
  }
  if (chosen.empty()) throw bad_request("the WebSocket must offer the subprotocol mqtt");
  return chosen;
}

}  // namespace

// The response ends with its connection, so it needs no framing. A deposed leader must not start one, since its
// values and its users may be out of date.
Task stream_events(Call& call) {
  co_await call.await_leadership();
  call.require_user();
  constexpr std::uint64_t longest_interval = 60'000;
  const bool is_posted = call.request.method() == Verb::post;
  const std::uint64_t interval = call.target.number("interval", 0);
  if (interval > longest_interval) throw bad_request("interval: more than the limit of {} ms", longest_interval);
  EventStream::Request request{.user = call.user,
                               .host = call.target["vhost"],
                               .cache = call.exchange_name(),
                               .patterns = is_posted ? patterns_in_body(call) : std::vector{pattern_to_follow(call)},
                               .since = is_posted ? std::nullopt : revision_to_resume(call),
                               .interval = Milliseconds(interval),
                               .form = {call.target.number("truncate", UINT64_MAX), call.invalid_bytes()},
                               .expires_at = call.grant ? call.grant->expires_at : never,
                               .mechanism = call.grant ? "TOKEN" : "PLAIN"};
  require(authorize_feed(call.access(), request.cache, request.patterns));
  if (call.request.method() == Verb::head) co_return call.response.set(Header::content_type, event_stream_type);

  auto stream = std::make_unique<EventStream>(call.node, call.peer, std::move(request));
  require(stream->open());
  call.response.result(Status::ok);
  call.response.set(Header::content_type, event_stream_type);
  call.response.set(Header::connection, "close");
  call.response.set("X-Accel-Buffering", "no");  // Otherwise nginx holds events back.
  std::ostringstream header;
  header << call.response.base();
  call.node.serve_directly(call.release_socket(), [&](Transport& transport) {
    stream->start(transport, header.str());
    return std::move(stream);
  });
}

void make_token(Call& call) {
  JsonEntry fields = call.fields();
  Grant grant{.user = call.user->name,
              .user_id = call.user->id,
              .host = fields.name("vhost", "/"),
              .exchange = fields.name("exchange"),
              .pattern = fields.name("pattern", "#")};
  const Milliseconds ttl(fields.integer("ttl", 0));
  if (ttl <= Milliseconds::zero() || ttl > longest_token_life)
    fields.fail("ttl", fmt::format("expected a number of milliseconds from 1 to {}", longest_token_life.count()));
  // A misspelt pattern would otherwise grant every key.
  if (const auto unknown = fields.unread(); !unknown.empty()) fields.fail(unknown.front(), "a token has no such field");
  grant.expires_at = deadline_after(call.now(), ttl);
  require(authorize_feed(call.access_to(grant.host), grant.exchange, {&grant.pattern, 1}));
  call.reply(json::object({{"token", write_token(grant, call.broker())}, {"expires_at", to_json(grant.expires_at)}}));
}

void answer_preflight(Call& call) {
  require_allowed_site(call);
  share_with_allowed_site(call);
  call.response.result(Status::no_content);
  call.response.set(Header::access_control_allow_methods, "GET");
  call.response.set(Header::access_control_allow_headers, "Authorization, Cache-Control, Last-Event-ID");
  call.response.set(Header::access_control_max_age, "600");
}

void open_mqtt_websocket(Call& call) {
  if (!call.node.options.mqtt.is_on()) throw Failure(Status::not_found, "not_found", "MQTT is off; see --mqtt-port");
  if (!boost::beast::websocket::is_upgrade(call.request)) {
    call.response.set(Header::upgrade, "websocket");
    throw Failure(Status::upgrade_required, "upgrade_required", "this path takes only a WebSocket");
  }
  require_allowed_site(call);
  std::string subprotocol(mqtt_subprotocol(call.request));
  Peer peer = call.peer;
  peer.admits_guest = admits_guest(call);
  call.node.serve_mqtt(call.release_socket(), std::move(peer), call.request, std::move(subprotocol));
}

}  // namespace leveret::http
