#pragma once

#include <string>
#include <variant>
#include <vector>

#include "server/cluster/key_log.h"
#include "server/cluster/status.h"

// What a leader and a follower say to each other. A link serves one term, so only its first message names the term.
namespace leveret::cluster {

// The follower's first message. It has stored the term, and has no write outstanding.
struct Hello {
  Term term = 0;
  DiskId disk{};
  std::string node;
  std::vector<KeyLog::Entry> recent;
};

// The leader's answer to a Hello that it cannot take.
struct Refusal {
  std::string reason;
};

// Part of a transfer, which takes the follower to one commit of the leader's in a single step.
struct Piece {
  bool is_whole_copy = false;  // Whether the transfer replaces every record, and not only those that it names.
  bool is_last = false;
  storage::Commit records;
};

struct PieceAck {};

// The next commit, whose last change is its entry in the key log. With no changes it only asks for an answer, which
// shows that the follower has still not moved to a later term.
struct Append {
  std::uint64_t round = 0;
  std::uint64_t keep_from = 0;  // The oldest entry of the key log that any node may need.
  storage::Commit commit;
};

struct AppendAck {
  std::uint64_t round = 0;
};

struct Heartbeat {
  Report report;
};

struct HeartbeatAck {};

// A message's place in this list is its number on the wire, so new ones go last.
using Message = std::variant<Hello, Refusal, Piece, PieceAck, Append, AppendAck, Heartbeat, HeartbeatAck>;

// A message's bytes, in parts. Large values are referred to, so a commit is not copied on its way to a socket.
struct Frame {
  std::vector<storage::Value> parts;
  std::size_t size = 0;
};

[[nodiscard]] Frame encode(const Message& message);
// The values in the result share `bytes`. Throws storage::Error if they are malformed.
[[nodiscard]] Message decode(const storage::Value& bytes);

}  // namespace leveret::cluster
