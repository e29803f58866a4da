#include "server/access/secrets.h"

#include <new>
#include <openssl/crypto.h>
#include <openssl/hmac.h>

namespace leveret {

std::string signature_of(std::string_view message, std::string_view key) {
  std::string signature(signature_bytes, '\0');
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
           reinterpret_cast<const unsigned char*>(message.data()), message.size(),
           reinterpret_cast<unsigned char*>(signature.data()), nullptr) == nullptr) {
    throw std::bad_alloc();
  }
  return signature;
}

bool are_same_secret(std::string_view left, std::string_view right) {
  return left.size() == right.size() && CRYPTO_memcmp(left.data(), right.data(), left.size()) == 0;
}

}  // namespace leveret
