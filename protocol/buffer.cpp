#include "protocol/buffer.h"

#include <algorithm>
#include <new>

namespace leveret::protocol {

void Buffer::make_room(std::size_t count) {
  constexpr std::size_t smallest_capacity = 256;
  const std::size_t used = size();
  // Sliding down only when that frees half the storage keeps appends amortised constant.
  if (used + count <= capacity() / 2) {
    std::memmove(storage_, begin_, used);
  } else {
    const std::size_t wanted = std::max(smallest_capacity, used + std::max(used, count));
    auto* larger = static_cast<char*>(std::malloc(wanted));
    if (larger == nullptr) throw std::bad_alloc();
    Writer(larger).bytes(view());
    std::free(storage_);
    storage_ = larger;
    limit_ = larger + wanted;
  }
  begin_ = storage_;
  end_ = storage_ + used;
}

}  // namespace leveret::protocol
