#include "server/topology/stream_settings.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <tuple>

#include "server/topology/definitions.h"

namespace leveret {
namespace {

constexpr std::int64_t most_segment_bytes = 3'000'000'000;

constexpr auto arguments_of_other_queues = std::to_array<std::string_view>({"x-expires",
                                                                            "x-message-ttl",
                                                                            "x-dead-letter-exchange",
                                                                            "x-dead-letter-routing-key",
                                                                            "x-dead-letter-strategy",
                                                                            "x-max-length",
                                                                            "x-max-in-memory-length",
                                                                            "x-max-in-memory-bytes",
                                                                            "x-max-priority",
                                                                            "x-overflow",
                                                                            "x-queue-mode",
                                                                            "x-queue-version",
                                                                            "x-queue-master-locator",
                                                                            "x-single-active-consumer",
                                                                            "x-delivery-limit",
                                                                            "x-quorum-initial-group-size",
                                                                            "x-conflate",
                                                                            "x-message-deduplication",
                                                                            "x-queue-order",
                                                                            "x-delayed-retry-type"});

// These have no effect, since every node of a cluster has every stream.
constexpr auto leader_locators =
    std::to_array<std::string_view>({"client-local", "balanced", "random", "least-leaders", "min-masters"});

protocol::ProtocolError not_for_a_stream(std::string_view name, std::string_view subject) {
  return refuse(protocol::ReplyCode::precondition_failed, "invalid arg '{}' for {} of queue type rabbit_stream_queue",
                name, subject);
}

std::optional<std::string_view> read_text(ArgumentReader& layer, std::string_view name) {
  const auto value = layer.find(name);
  if (value && !value->as_text()) layer.reject(name, fmt::format("{{unacceptable_type,{}}}", type_name(value->type)));
  return value ? value->as_text() : std::nullopt;
}

// Reads a positive whole number and one unit, as in "7D".
std::optional<Milliseconds> read_interval(std::string_view text) {
  using namespace std::chrono_literals;
  constexpr std::string_view letters = "smhDMY";
  constexpr std::array<Milliseconds, letters.size()> units{1s, 1min, 1h, 24h, 30 * 24h, 365 * 24h};
  std::int64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || count <= 0 || end + 1 != text.end()) return std::nullopt;
  const std::size_t unit = letters.find(*end);
  if (unit == std::string_view::npos) return std::nullopt;
  return units.at(unit) * std::min(count, std::chrono::floor<Milliseconds>(longest_wait) / units.at(unit));
}

bool read_start(const protocol::FieldValue& value, TimePoint now, StreamReading& reading) {
  using enum StreamReading::Start;
  const bool is_text = value.type == protocol::FieldType::text || value.type == protocol::FieldType::bytes;
  if (is_text && value.payload == "next") return true;
  if (is_text && (value.payload == "first" || value.payload == "last")) {
    reading.start = value.payload == "first" ? offset : last;
  } else if (const auto interval = is_text ? read_interval(value.payload) : std::nullopt) {
    reading.start = time;
    reading.time = now - *interval;
  } else if (value.type == protocol::FieldType::timestamp) {
    constexpr auto latest = static_cast<std::uint64_t>(floor<std::chrono::seconds>(never.time_since_epoch()).count());
    reading.start = time;
    reading.time =
        TimePoint(std::chrono::seconds(std::min(protocol::load_integer<std::uint64_t>(value.payload.data()), latest)));
  } else if (const auto number = is_text ? std::nullopt : loose_integer(value)) {
    reading.start = offset;
    reading.offset = static_cast<std::uint64_t>(std::max<std::int64_t>(*number, 0));
  } else {
    return false;
  }
  return true;
}

}  // namespace

void Retention::read(ArgumentReader& layer) {
  if (const auto bytes = layer.count("max-length-bytes")) max_bytes = static_cast<std::uint64_t>(*bytes);
  if (const auto bytes = layer.count("stream-max-segment-size-bytes"))
    segment_bytes = static_cast<std::uint64_t>(*bytes);
  const auto age = read_text(layer, "max-age");
  if (!age) return;
  const auto interval = read_interval(*age);
  if (!interval) return layer.reject("max-age", "invalid_max_age");
  max_age = *interval;
}

protocol::MaybeError check_stream_arguments(protocol::TableView arguments, std::string_view subject) {
  constexpr auto code = protocol::ReplyCode::precondition_failed;
  ArgumentReader reader(arguments, subject);
  Retention().read(reader);
  std::ignore = reader.count("initial-cluster-size", false);
  if (const auto locator = read_text(reader, "queue-leader-locator");
      locator && std::ranges::count(leader_locators, *locator) == 0) {
    reader.reject("queue-leader-locator", "invalid_queue_locator_arg");
  }
  if (reader.error()) return reader.error();
  for (const std::string_view name : arguments_of_other_queues) {
    if (arguments.find(name)) return not_for_a_stream(name, subject);
  }
  if (reader.count("stream-max-segment-size-bytes") > most_segment_bytes)
    return refuse(code, "Exceeded max value for x-stream-max-segment-size-bytes");
  if (const auto size = reader.find("stream-filter-size-bytes");
      size && (size->as_integer() < 16 || size->as_integer() > 255)) {
    return refuse(code, "Invalid value for  x-stream-filter-size-bytes");
  }
  return std::nullopt;
}

protocol::MaybeError StreamReading::read(protocol::TableView arguments, std::string_view subject, TimePoint now) {
  if (arguments.find("x-priority")) return not_for_a_stream("x-priority", subject);
  if (const auto value = arguments.find("x-stream-offset"); value && !read_start(*value, now, *this)) {
    return refuse(protocol::ReplyCode::precondition_failed,
                  "invalid arg 'x-stream-offset' for {}: expected first, last, next, an integer, a timestamp, or an "
                  "interval such as 10m",
                  subject);
  }
  const protocol::FieldValue filter = arguments["x-stream-filter"];
  if (filter.as_text()) filter_values = {std::string(filter.payload)};
  if (const auto values = filter.as_array()) {
    std::set<std::string, std::less<>>& wanted = filter_values.emplace();
    for (const protocol::FieldValue& value : *values) {
      if (value.as_text()) wanted.emplace(value.payload);
    }
  }
  matches_unfiltered = arguments["x-stream-match-unfiltered"].as_boolean().value_or(false);
  return std::nullopt;
}

// As on RabbitMQ, an empty filter value is the same as none.
bool StreamReading::matches(protocol::TableView headers) const {
  if (!filter_values) return true;
  const std::string_view value = headers["x-stream-filter-value"].as_text().value_or("");
  return filter_values->contains(value) || (matches_unfiltered && value.empty());
}

}  // namespace leveret
