#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace leveret {

// A password as RabbitMQ keeps it: four bytes of salt, and then the digest of the salt and the password.
struct PasswordHash {
  std::string algorithm = "sha256";  // Or "sha512", or "md5" for a hash imported from RabbitMQ before 3.6.
  std::string bytes;                 // Empty for a user who has no password.

  [[nodiscard]] static PasswordHash of(std::string_view password);
  // Returns nullopt unless `base64` is empty or encodes a hash of this algorithm.
  [[nodiscard]] static std::optional<PasswordHash> decode(std::string_view algorithm, std::string_view base64);

  // An empty password never verifies, even against its own hash, because sites set it on certificate-only accounts.
  // The time taken does not depend on how much of the digest is right.
  [[nodiscard]] bool verifies(std::string_view password) const;
};

}  // namespace leveret
