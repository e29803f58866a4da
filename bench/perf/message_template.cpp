#include "bench/perf/message_template.h"

namespace leveret::perf {
namespace {

// Returns the offset `skipped` bytes into each place where `wanted` stands.
std::vector<std::size_t> offsets_of(std::string_view bytes, std::string_view wanted, std::size_t skipped) {
  std::vector<std::size_t> offsets;
  for (std::size_t at = bytes.find(wanted); at != std::string_view::npos; at = bytes.find(wanted, at + 1))
    offsets.push_back(at + skipped);
  return offsets;
}

}  // namespace

MessageTemplate::MessageTemplate(const KeyNames& names, const Payload& payload, const Encoder& encode,
                                 bool has_packet_id)
    : has_packet_id_(has_packet_id) {
  constexpr std::string_view stamp_mark = "<stamp stands at";
  static_assert(stamp_mark.size() == Stamp::size);
  constexpr std::size_t fewest_bytes_lent = 16U << 10U;

  const std::string key = names.name(0);
  encode(bytes_, key, std::string(payload.blank()).replace(0, Stamp::size, stamp_mark));
  digits_offsets_ = offsets_of(bytes_.view(), key, names.first_word.size() + 1);
  stamp_offsets_ = offsets_of(bytes_.view(), stamp_mark, 0);
  const std::size_t changing_bytes = stamp_offsets_.back() + Stamp::size;
  copied_bytes_ = bytes_.size() - changing_bytes < fewest_bytes_lent ? bytes_.size() : changing_bytes;
}

}  // namespace leveret::perf
