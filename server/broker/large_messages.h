#pragma once

#include <vector>

#include <algorithm>
#include "server/broker/message.h"
#include "storage/blob_store.h"

namespace leveret {

// Keeps a large message once on disk, and a huge one once in memory, however many queues and cached keys hold it.
class LargeMessages {
 public:
  explicit LargeMessages(storage::Store& store) : blobs_(store) {}

  // The caller owns one reference to the result.
  [[nodiscard]] storage::Id store(const MessagePtr& message) {
    if (blobs_.contains(message->blob_)) {
      blobs_.retain(message->blob_);
    } else {
      // The commit is destroyed on the broker thread, so the storage thread never touches the reference count.
      message->blob_ = blobs_.put({std::make_shared<MessagePtr>(message), message->image()});
      remember(message);
    }
    return message->blob_;
  }

  [[nodiscard]] MessagePtr load(storage::Id blob) {
    for (const MessagePtr& message : in_memory_) {
      if (message->blob_ == blob) return message;
    }
    MessagePtr message =
        Message::from_image(blobs_.size_of(blob), [&](std::span<char> out) { blobs_.read(blob, out); });
    message->blob_ = blob;
    remember(message);
    return message;
  }

  [[nodiscard]] std::size_t count_in_memory() const { return in_memory_.size(); }
  void forget_unused() {
    std::erase_if(in_memory_, [](const MessagePtr& message) { return message->references_ == 1; });
  }

  // Gives up the reference in `blob`, if it holds one.
  void release(storage::Id& blob) {
    if (blob != 0) blobs_.release(std::exchange(blob, 0));
  }

  // Recovery claims each reference that a stored record holds, and then drops the rest.
  void claim(storage::Id blob) {
    if (blob != 0) blobs_.retain(blob);
  }
  void drop_unclaimed() { blobs_.erase_unreferenced(); }

 private:
  // Few enough of these fit in memory that the list stays short.
  void remember(const MessagePtr& message) {
    constexpr std::size_t huge_bytes = 1U << 20U;
    if (message->image().size() >= huge_bytes && std::ranges::count(in_memory_, message) == 0)
      in_memory_.push_back(message);
  }

  storage::BlobStore blobs_;
  std::vector<MessagePtr> in_memory_;
};

}  // namespace leveret
