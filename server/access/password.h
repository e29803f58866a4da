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
  // Nothing unless `base64` holds a hash of this algorithm, or is empty.
  [[nodiscard]] static std::optional<PasswordHash> decode(std::string_view algorithm, std::string_view base64);

  // An empty password never verifies, even against its own hash: sites give one to accounts meant for certificates.
  // The time taken does not depend on how much of the digest is right.
  [[nodiscard]] bool verifies(std::string_view password) const;
};

}  // namespace leveret
