#include "server/cluster/messages.h"

#include <utility>

#include "server/cluster/coding.h"

namespace leveret::cluster {
namespace {

using storage::put_bytes;
using storage::put_number;
using storage::put_numbers;

// A smaller value costs less to copy than to send as a part of its own.
constexpr std::size_t smallest_shared_value = 4096;

class FrameWriter {
 public:
  explicit FrameWriter(std::size_t type) { put_number(out_, type); }

  void write(const Hello& hello) {
    put_numbers(out_, hello.term, static_cast<std::uint64_t>(hello.disk));
    put_bytes(out_, hello.node);
    put_number(out_, hello.recent.size());
    for (const KeyLog::Entry& entry : hello.recent) write_value(entry.record);
  }
  void write(const Refusal& refusal) { put_bytes(out_, refusal.reason); }
  void write(const Piece& piece) {
    put_numbers(out_, piece.is_whole_copy, piece.is_last);
    write_commit(piece.records);
  }
  void write(const PieceAck&) {}
  void write(const Append& append) {
    put_numbers(out_, append.round, append.keep_from);
    write_commit(append.commit);
  }
  void write(const AppendAck& ack) { put_number(out_, ack.round); }
  void write(const Heartbeat& heartbeat) {
    const Report& report = heartbeat.report;
    put_numbers(out_, report.is_serving, report.has_enough_copies, report.nodes.size());
    for (const NodeStatus& node : report.nodes) {
      put_bytes(out_, node.name);
      put_bytes(out_, node.address);
      put_numbers(out_, static_cast<std::uint8_t>(node.role), node.is_in_sync);
      put_header(out_, node.last_commit);
    }
  }
  void write(const HeartbeatAck&) {}

  [[nodiscard]] Frame finish() {
    end_part();
    return std::move(frame_);
  }

 private:
  void write_commit(const storage::Commit& commit) {
    put_number(out_, commit.changes.size());
    for (const auto& [key, value] : commit.changes) {
      put_key(out_, key);
      put_numbers(out_, value.has_value());
      if (value) write_value(*value);
    }
  }

  void write_value(const storage::Value& value) {
    if (value.bytes.size() < smallest_shared_value) return put_bytes(out_, value.bytes);
    put_number(out_, value.bytes.size());
    end_part();
    add_part(value);
  }

  void end_part() {
    if (!out_.empty()) add_part(storage::Value::of(std::exchange(out_, {})));
  }

  void add_part(storage::Value part) {
    frame_.size += part.bytes.size();
    frame_.parts.push_back(std::move(part));
  }

  Frame frame_;
  std::string out_;
};

template <typename T, std::size_t Number = 0>
constexpr std::size_t number_of() {
  if constexpr (std::is_same_v<T, std::variant_alternative_t<Number, Message>>) {
    return Number;
  } else {
    return number_of<T, Number + 1>();
  }
}

// Bytes after the known fields are ignored, so that a later release can add fields.
class FrameReader {
 public:
  explicit FrameReader(const storage::Value& bytes) : owner_(bytes.owner), in_(bytes.bytes) {}

  [[nodiscard]] Message read() {
    switch (in_.number_below(std::variant_size_v<Message>)) {
      case number_of<Hello>(): return Hello{in_.number(), DiskId{in_.number()}, text(), entries()};
      case number_of<Refusal>(): return Refusal{text()};
      case number_of<Piece>(): return Piece{flag(), flag(), commit()};
      case number_of<PieceAck>(): return PieceAck{};
      case number_of<Append>(): return Append{in_.number(), in_.number(), commit()};
      case number_of<AppendAck>(): return AppendAck{in_.number()};
      case number_of<Heartbeat>(): return Heartbeat{{flag(), flag(), nodes()}};
      default: return HeartbeatAck{};
    }
  }

 private:
  [[nodiscard]] bool flag() { return in_.number() != 0; }
  [[nodiscard]] std::string text() { return std::string(in_.bytes()); }
  // Each item takes several bytes, so a false count cannot ask for much more memory than its frame took.
  [[nodiscard]] std::size_t count() { return in_.number_below(in_.remaining() / 4 + 1); }

  [[nodiscard]] std::vector<KeyLog::Entry> entries() {
    std::vector<KeyLog::Entry> entries(count());
    for (KeyLog::Entry& entry : entries) entry = KeyLog::Entry::decode(in_.bytes());
    return entries;
  }

  [[nodiscard]] storage::Commit commit() {
    storage::Commit commit;
    commit.changes.resize(count());
    for (auto& [key, value] : commit.changes) {
      key = read_key(in_);
      if (flag()) value = storage::Value{owner_, in_.bytes()};
    }
    return commit;
  }

  [[nodiscard]] std::vector<NodeStatus> nodes() {
    std::vector<NodeStatus> nodes(count());
    for (NodeStatus& node : nodes) node = {text(), text(), static_cast<Role>(in_.number()), flag(), read_header(in_)};
    return nodes;
  }

  std::shared_ptr<const void> owner_;
  storage::Decoder in_;
};

}  // namespace

Frame encode(const Message& message) {
  FrameWriter writer(message.index());
  std::visit([&](const auto& alternative) { writer.write(alternative); }, message);
  return writer.finish();
}

Message decode(const storage::Value& bytes) { return FrameReader(bytes).read(); }

}  // namespace leveret::cluster
