#include "server/access/password.h"

#include <openssl/evp.h>
#include <stdexcept>

#include "common/base64.h"
#include "server/access/secrets.h"
#include "server/base/random.h"

namespace leveret {
namespace {

constexpr std::size_t salt_bytes = 4;

const EVP_MD* digest_of(std::string_view algorithm) {
  if (algorithm == "md5") return EVP_md5();
  return algorithm == "sha512" ? EVP_sha512() : EVP_sha256();
}

std::size_t hash_size(std::string_view algorithm) {
  return salt_bytes + static_cast<std::size_t>(EVP_MD_get_size(digest_of(algorithm)));
}

std::string salted_hash(const std::string& algorithm, std::string_view salt, std::string_view password) {
  const std::string input = std::string(salt).append(password);
  std::string hash(salt);
  hash.resize(hash_size(algorithm));
  auto* digest = reinterpret_cast<unsigned char*>(hash.data() + salt_bytes);
  if (EVP_Digest(input.data(), input.size(), digest, nullptr, digest_of(algorithm), nullptr) != 1) {
    throw std::runtime_error("OpenSSL cannot compute " + algorithm);
  }
  return hash;
}

}  // namespace

PasswordHash PasswordHash::of(std::string_view password) {
  PasswordHash hash;
  hash.bytes = salted_hash(hash.algorithm, random_bytes(salt_bytes), password);
  return hash;
}

std::optional<PasswordHash> PasswordHash::decode(std::string_view algorithm, std::string_view base64) {
  auto bytes = from_base64(base64);
  if (!bytes || (!bytes->empty() && bytes->size() != hash_size(algorithm))) return std::nullopt;
  return PasswordHash{std::string(algorithm), std::move(*bytes)};
}

// Hashes the password even if no hash is stored, so that the time taken does not reveal which users exist.
bool PasswordHash::verifies(std::string_view password) const {
  const std::string_view salt = bytes.empty() ? "none" : std::string_view(bytes).substr(0, salt_bytes);
  const std::string offered = salted_hash(algorithm, salt, password);
  return !password.empty() && are_same_secret(offered, bytes);
}

}  // namespace leveret
