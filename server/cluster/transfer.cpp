#include "server/cluster/transfer.h"

#include <algorithm>
#include <utility>

namespace leveret::cluster {
namespace {

// One piece crosses the network while the one before it is written.
constexpr std::size_t most_pieces_in_flight = 2;
constexpr std::size_t bytes_per_key = 64;

}  // namespace

// Cuts a snapshot into pieces, away from the node's thread.
class Transfer::Reader {
 public:
  Reader(std::shared_ptr<storage::Snapshot> snapshot, std::optional<std::vector<KeyLog::Entry>> differences,
         std::size_t piece_bytes)
      : snapshot_(std::move(snapshot)), differences_(std::move(differences)), piece_bytes_(piece_bytes) {}

  [[nodiscard]] Piece read_piece() {
    Piece piece{.is_whole_copy = !differences_};
    room_ = piece_bytes_;
    if (differences_) {
      read_differences(*differences_, piece);
    } else {
      read_everything(piece);
    }
    return piece;
  }

 private:
  void read_everything(Piece& piece) {
    piece.is_last = true;
    snapshot_->scan(unread_, [&](const storage::Key& key, std::string_view value) {
      unread_.begin = key;
      piece.is_last = room_ > 0;
      if (piece.is_last && is_replicated(key.space)) add(piece, key, storage::Value::of(std::string(value)));
      return piece.is_last;
    });
  }

  void read_differences(std::vector<KeyLog::Entry>& differences, Piece& piece) {
    if (keys_.empty()) list_keys(std::exchange(differences, {}));
    for (; !keys_.empty() && room_ > 0; keys_.pop_back()) add(piece, keys_.back(), snapshot_->read(keys_.back()));
    piece.is_last = keys_.empty();
  }

  // The key log's own records change with every commit, and are in no entry.
  void list_keys(const std::vector<KeyLog::Entry>& differences) {
    for (std::uint64_t index = 0; index < KeyLog::stored_entries; ++index) keys_.push_back(KeyLog::key_for(index));
    for (const KeyLog::Entry& entry : differences) entry.add_keys_to(keys_);
    std::ranges::sort(keys_, std::greater());
    keys_.erase(std::ranges::unique(keys_).begin(), keys_.end());
  }

  void add(Piece& piece, const storage::Key& key, std::optional<storage::Value> value) {
    room_ -= std::min(room_, bytes_per_key + (value ? value->bytes.size() : 0));
    piece.records.changes.push_back({key, std::move(value)});
  }

  std::shared_ptr<storage::Snapshot> snapshot_;
  std::optional<std::vector<KeyLog::Entry>> differences_;
  std::size_t piece_bytes_;
  std::size_t room_ = 0;
  std::vector<storage::Key> keys_;  // Those that are still to be sent, last first.
  storage::KeyRange unread_ = storage::KeyRange::all();
};

Transfer::Transfer(Context& context, Link& link, std::optional<std::vector<KeyLog::Entry>> differences,
                   std::function<void(const std::string&)> on_failure)
    : context_(context), link_(link), on_failure_(std::move(on_failure)) {
  context.replica.take_snapshot(
      lifetime_.guard([this, differences = std::move(differences)](std::shared_ptr<storage::Snapshot> snapshot) {
        reader_ = std::make_shared<Reader>(std::move(snapshot), differences, context_.settings.piece_bytes);
        read_next();
      }));
}

bool Transfer::on_piece_ack() {
  if (unacknowledged_ == 0) return false;
  --unacknowledged_;
  read_next();
  return has_sent_last_ && unacknowledged_ == 0;
}

void Transfer::read_next() {
  if (!reader_ || is_reading_ || unacknowledged_ >= most_pieces_in_flight) return;
  is_reading_ = true;
  const auto piece = std::make_shared<Piece>();
  const auto send = [this, piece](const std::optional<std::string>& failure) {
    if (failure) return std::exchange(on_failure_, nullptr)(*failure);
    is_reading_ = false;
    has_sent_last_ = piece->is_last;
    if (has_sent_last_) reader_.reset();
    ++unacknowledged_;
    link_.send(encode(std::move(*piece)));
    read_next();
  };
  context_.disk.run_aside({[piece, reader = reader_] { *piece = reader->read_piece(); }, lifetime_.guard(send)});
}

}  // namespace leveret::cluster
