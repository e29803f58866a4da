#include "tools/leveretctl/moving/bookmark.h"

#include <boost/crc.hpp>
#include <fmt/format.h>

#include "common/utf8.h"
#include "tools/leveretctl/moving/members.h"
#include "tools/leveretctl/moving/outage.h"

namespace leveret::ctl {
namespace {

constexpr const char* bookmark_exchange = "leveretctl.shovels";

// A key has at most 255 bytes.
std::string bookmark_key(const std::string& copy) {
  constexpr std::size_t most_kept = 240;
  if (copy.size() <= most_kept) return copy;
  boost::crc_32_type checksum;
  checksum.process_bytes(copy.data(), copy.size());
  return fmt::format("{} {:08x}", copy.substr(0, most_kept), checksum.checksum());
}

}  // namespace

Bookmark::Bookmark(const Address& broker, const std::string& copy, const std::string& source)
    : key_(bookmark_key(copy)), source_(as_utf8(source)), link_(broker, "leveretctl shovel", moving_heartbeat) {
  link_.declare_cache(bookmark_exchange, true, {});
  link_.use_confirms();
}

std::optional<std::int64_t> Bookmark::read() {
  const std::string queue = link_.declare_own_queue();
  link_.bind(queue, bookmark_exchange, key_, {{"x-lvc-snapshot", "only"}});
  const auto saved = link_.get_raw(queue);
  if (saved) link_.acknowledge(saved->tag);
  link_.delete_queue(queue);
  json::error_code not_json;
  const json::value value = saved ? json::parse(saved->message.body, not_json) : json::value();
  if (text_member(value, "source") != source_ || !member(value, "revision").is_int64()) return std::nullopt;
  return member(value, "revision").get_int64();
}

void Bookmark::reset() {
  write(0);
  if (link_.await_confirms().refused > 0)
    throw LinkError(fmt::format("exchange '{}' refuses a value", bookmark_exchange));
}

void Bookmark::write(std::int64_t revision) {
  link_.publish({bookmark_exchange, key_}, serialize(json::object{{"source", source_}, {"revision", revision}}),
                json::object{{"content_type", "application/json"}});
}

}  // namespace leveret::ctl
