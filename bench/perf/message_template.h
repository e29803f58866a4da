#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/perf/key_names.h"
#include "bench/perf/payload.h"
#include "bench/perf/transport.h"

namespace leveret::perf {

// One publish as a protocol encodes it. Each message is a copy with other digits in its key, and another stamp.
class MessageTemplate {
 public:
  // The key and the body may each be written any number of times.
  using Encoder = std::function<void(protocol::Buffer& out, std::string_view key, std::string_view body)>;

  // If `has_packet_id`, the two bytes before the body are an MQTT packet identifier.
  MessageTemplate(const KeyNames& names, const Payload& payload, const Encoder& encode, bool has_packet_id = false);

  [[nodiscard]] static std::uint16_t packet_id_of(std::uint64_t sequence) {
    return static_cast<std::uint16_t>(sequence % 65'535 + 1);
  }

  // The template must outlast the transport's writes.
  void append_to(Transport& transport, std::string_view digits, const Stamp& stamp) const {
    const std::string_view bytes = bytes_.view();
    protocol::Writer out = transport.output().extend(copied_bytes_);
    char* start = out.position();
    out.bytes({bytes.data(), copied_bytes_});
    for (const std::size_t offset : digits_offsets_) protocol::copy_bytes(start + offset, digits);
    for (const std::size_t offset : stamp_offsets_) stamp.write(protocol::Writer(start + offset));
    if (has_packet_id_) protocol::Writer(start + stamp_offsets_.front() - 2).integer(packet_id_of(stamp.sequence));
    if (copied_bytes_ < bytes.size()) transport.lend(bytes.substr(copied_bytes_));
  }

 private:
  protocol::Buffer bytes_;
  std::vector<std::size_t> digits_offsets_;
  std::vector<std::size_t> stamp_offsets_;
  bool has_packet_id_;
  std::size_t copied_bytes_ = 0;  // The rest never changes, and is long enough to be worth sending from here.
};

}  // namespace leveret::perf
