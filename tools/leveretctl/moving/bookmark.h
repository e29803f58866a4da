#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tools/leveretctl/amqp_link.h"

namespace leveret::ctl {

// The source's revision up to which a cache has been copied. It is a value on the copy's own broker, so that it goes
// back with the copy when that broker starts on a backup.
class Bookmark {
 public:
  // `copy` and `source` say what is copied, and from where.
  Bookmark(const Address& broker, const std::string& copy, const std::string& source);

  // Returns nullopt unless the copy was last made from this source.
  [[nodiscard]] std::optional<std::int64_t> read();
  // Waits for the confirm, since an older revision that survived would make a resumed copy skip values.
  void reset();
  // Does not wait for the confirm. A write that is lost only makes the next run repeat some changes.
  void write(std::int64_t revision);
  void keep_alive() { std::ignore = link_.receive_raw(); }

 private:
  std::string key_;
  std::string source_;
  AmqpLink link_;
};

}  // namespace leveret::ctl
