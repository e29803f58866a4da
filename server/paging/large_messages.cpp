#include "server/paging/large_messages.h"

#include <algorithm>
#include <memory>

namespace leveret {
namespace {

bool is_huge(std::size_t image_size) { return image_size >= std::size_t{1} << 20U; }

}  // namespace

LargeMessages::Stored LargeMessages::store(const Message& message) {
  return {store_owner(message.body_owner()), envelope_to_store(message)};
}

std::string_view LargeMessages::envelope_to_store(const Message& message) {
  const std::string_view own = message.envelope_image();
  return message.shares_body() && own != message.body_owner().envelope_image() ? own : std::string_view();
}

storage::Id LargeMessages::store_whole(const Message& message) {
  if (envelope_to_store(message).empty()) return store_owner(message.body_owner());
  if (blobs_.contains(message.blob_)) {
    blobs_.retain(message.blob_);
  } else {
    message.blob_ = blobs_.put(storage::Value::of(message.whole_image()));
  }
  return message.blob_;
}

storage::Id LargeMessages::store_owner(const Message& owner) {
  if (blobs_.contains(owner.blob_)) {
    blobs_.retain(owner.blob_);
    return owner.blob_;
  }
  // The commit is destroyed on the broker thread, so the storage thread never touches the reference count.
  owner.blob_ = blobs_.put({std::make_shared<MessagePtr>(&owner), owner.image()});
  const auto is_it = [&](const HugeBody& huge) { return huge.owner == &owner; };
  if (is_huge(owner.image_size()) && std::ranges::none_of(in_memory_, is_it))
    in_memory_.push_back({&owner, owner.image_size()});
  return owner.blob_;
}

// A huge owner may be only partly read, so callers get a message that shares its body and reads the rest on demand.
MessagePtr LargeMessages::load(const Stored& stored) {
  MessagePtr owner = load_owner(stored.blob);
  const bool may_be_partial = is_huge(owner->image_size());
  if (!may_be_partial && stored.envelope.empty()) return owner;
  const MessagePtr model = stored.envelope.empty() ? owner : Message::from_image(stored.envelope);
  return Message::sharing({owner.get(), may_be_partial ? this : nullptr}, model->envelope(), model->traits());
}

MessagePtr LargeMessages::load_owner(storage::Id blob) {
  for (const HugeBody& huge : in_memory_) {
    if (huge.owner->blob_ == blob) return huge.owner;
  }
  const std::size_t size = blobs_.size_of(blob);
  std::size_t bytes_read = 0;
  MessagePtr owner = Message::from_image(size, [&](std::span<char> image) {
    return bytes_read = blobs_.read(blob, image, bytes_read, is_huge(size) ? bytes_read + 1 : size);
  });
  owner->blob_ = blob;
  if (is_huge(size) && !in_memory_.emplace_back(HugeBody{owner, bytes_read}).is_whole()) blobs_.retain(blob);
  return owner;
}

void LargeMessages::read_body(const Message& owner, std::size_t count) {
  HugeBody& huge = *std::ranges::find(in_memory_, &owner, [](const HugeBody& each) { return each.owner.get(); });
  const std::size_t wanted = owner.body_offset() + count;
  if (huge.bytes_read >= wanted) return;
  const std::span<char> image(const_cast<Message&>(owner).bytes(), owner.image_size());
  huge.bytes_read = blobs_.read(owner.blob_, image, huge.bytes_read, wanted);
  if (huge.is_whole()) blobs_.release(owner.blob_);
}

// The first call defers again, so that blobs are released after the other writers, which may still take references.
void LargeMessages::write_deferred() {
  is_last_writer_ = !is_last_writer_;
  if (is_last_writer_) return store_.defer(*this, 0);
  for (const storage::Id blob : std::exchange(released_, {})) blobs_.release(blob);
}

void LargeMessages::forget_unused() {
  std::erase_if(in_memory_, [this](const HugeBody& huge) {
    if (huge.owner->references_ > 1) return false;
    if (!huge.is_whole()) blobs_.release(huge.owner->blob_);
    return true;
  });
}

}  // namespace leveret
