#include "storage/key.h"

#include <boost/endian/conversion.hpp>
#include <fmt/core.h>

#include "storage/error.h"

namespace leveret::storage {

Key::Encoded Key::encode() const {
  Encoded encoded{static_cast<char>(space)};
  auto* bytes = reinterpret_cast<unsigned char*>(encoded.data());
  boost::endian::store_big_u64(bytes + 1, owner);
  boost::endian::store_big_u64(bytes + 9, item);
  boost::endian::store_big_u32(bytes + 17, part);
  return encoded;
}

Key Key::decode(std::string_view encoded) {
  if (encoded.size() != encoded_size) throw Error("the database holds a key that Leveret did not write");
  const auto* bytes = reinterpret_cast<const unsigned char*>(encoded.data());
  return {static_cast<Space>(encoded[0]), boost::endian::load_big_u64(bytes + 1),
          boost::endian::load_big_u64(bytes + 9), boost::endian::load_big_u32(bytes + 17)};
}

std::string Key::describe() const {
  return fmt::format("{}/{:x}/{:x}/{}", static_cast<char>(space), owner, item, part);
}

}  // namespace leveret::storage
