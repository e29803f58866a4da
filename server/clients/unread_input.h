#pragma once

#include <string_view>

#include "protocol/buffer.h"

namespace leveret {

// What a connection has received and not yet handled: part of one frame or, while it is blocked, any number of frames.
// Only a frame that straddles two reads is copied; the rest are handled where they lie.
//
// `process` handles the whole frames at the start of a view, and returns how many bytes they took.
class UnreadInput {
 public:
  [[nodiscard]] std::size_t size() const { return bytes_.size(); }
  [[nodiscard]] std::string_view view() const { return bytes_.view(); }
  // Replaces part of a frame with what is left of it, now that the caller has taken the rest.
  void replace(std::string_view bytes, std::size_t needed) {
    bytes_.clear();
    bytes_.append(bytes);
    needed_ = needed;
  }
  // `process` calls this when it stops at part of a frame, with the size at which it can get further.
  void set_needed(std::size_t size) { needed_ = size; }

  // `is_blocked` is a flag that `process` may set.
  void receive(std::string_view bytes, const bool& is_blocked, const auto& process) {
    while (!bytes_.empty() && !bytes.empty() && !is_blocked) {
      const std::string_view missing = bytes.substr(0, needed_ - bytes_.size());
      bytes_.append(missing);
      bytes.remove_prefix(missing.size());
      bytes_.consume(process(bytes_.view()));
    }
    if (bytes_.empty()) bytes.remove_prefix(process(bytes));
    bytes_.append(bytes);
    free_if_empty();
  }
  void offer_again(const auto& process) {
    bytes_.consume(process(bytes_.view()));
    free_if_empty();
  }

 private:
  void free_if_empty() {
    if (bytes_.empty()) bytes_ = {};
  }

  protocol::Buffer bytes_;
  std::size_t needed_ = 0;
};

}  // namespace leveret
