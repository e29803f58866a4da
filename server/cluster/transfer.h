#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "server/base/lifetime.h"
#include "server/cluster/context.h"

namespace leveret::cluster {

// Sends a follower the records that take it to the leader's last commit as of now. They come from a snapshot, a few
// pieces at a time, so the leader goes on serving and spends little memory.
class Transfer {
 public:
  // Sends the keys that `differences` name, or every record if that is nullopt. `on_failure` may destroy the transfer.
  Transfer(Context& context, Link& link, std::optional<std::vector<KeyLog::Entry>> differences,
           std::function<void(const std::string&)> on_failure);

  // Returns true when the follower has applied the last piece.
  [[nodiscard]] bool on_piece_ack();

 private:
  class Reader;

  void read_next();

  Context& context_;
  Link& link_;
  std::function<void(const std::string&)> on_failure_;
  std::shared_ptr<Reader> reader_;  // Null until the snapshot is taken, and after the last piece is read.
  bool is_reading_ = false;
  bool has_sent_last_ = false;
  std::size_t unacknowledged_ = 0;
  Lifetime lifetime_;
};

}  // namespace leveret::cluster
