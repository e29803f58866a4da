#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "server/message/message.h"
#include "storage/blob_store.h"

namespace leveret {

// Keeps a large body once on disk, and a huge body (1 MiB or more) once in memory, however many queues and cached keys
// contain it and in whatever envelopes. A huge body is read back only as far as it is used, so dead-lettering or
// replaying it reads almost none of it, and sending it reads a piece for each write.
class LargeMessages final : private BodyReader, private storage::CommitContributor {
 public:
  struct Stored {
    storage::Id blob = 0;       // The image of the message that the body came with.
    std::string_view envelope;  // This message's own envelope image, or empty if it is the blob's.
  };

  explicit LargeMessages(storage::Store& store) : store_(store), blobs_(store) {}

  // After store() or store_whole(), the caller owns one reference to the blob.
  [[nodiscard]] Stored store(const Message& message);
  // Stores the message's own envelope in the blob too, even if that copies the body.
  [[nodiscard]] storage::Id store_whole(const Message& message);
  [[nodiscard]] MessagePtr load(const Stored& stored);
  [[nodiscard]] static std::string_view envelope_to_store(const Message& message);

  // Returns zero for a `blob` of zero.
  [[nodiscard]] std::size_t size_of(storage::Id blob) { return blob != 0 ? blobs_.size_of(blob) : 0; }
  [[nodiscard]] std::size_t count_in_memory() const { return in_memory_.size(); }
  void forget_unused();

  // Releases the reference in `blob` unless it is zero, and zeroes it. The release waits until the commit is cut, so
  // that a message which moves within the commit finds its blob still there.
  void release(storage::Id& blob) {
    if (blob == 0) return;
    released_.push_back(std::exchange(blob, 0));
    store_.defer(*this, 0);
  }

  // Recovery calls claim() for each stored record's reference to a blob, and then drop_unclaimed().
  void claim(storage::Id blob) {
    if (blob != 0) blobs_.retain(blob);
  }
  void drop_unclaimed() { blobs_.erase_unreferenced(); }

 private:
  // Invariant: a HugeBody keeps a reference to its blob until all of its image has been read.
  struct HugeBody {
    MessagePtr owner;
    std::size_t bytes_read;

    [[nodiscard]] bool is_whole() const { return bytes_read == owner->image_size(); }
  };

  [[nodiscard]] storage::Id store_owner(const Message& owner);
  [[nodiscard]] MessagePtr load_owner(storage::Id blob);
  void read_body(const Message& owner, std::size_t count) override;
  void write_deferred() override;

  storage::Store& store_;
  storage::BlobStore blobs_;
  std::vector<storage::Id> released_;
  bool is_last_writer_ = false;
  std::vector<HugeBody> in_memory_;  // The memory budgets fit few huge messages, so this list stays short.
};

}  // namespace leveret
