#pragma once

#include <stdexcept>
#include <string>
#include <vector>

namespace leveret {

// What is wrong with a definitions document. It keeps the first errors, and counts the rest. Each error starts with its
// place, and none contains a password or a hash.
class DefinitionErrors {
 public:
  static constexpr std::size_t most_kept = 100;

  void add(std::string error);

  [[nodiscard]] std::size_t count() const { return count_; }
  // Returns the errors on one line.
  [[nodiscard]] std::string text() const;

 private:
  std::vector<std::string> kept_;
  std::size_t count_ = 0;
};

// Nothing was imported, unless this is an IncompleteImport.
class InvalidDefinitions : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The broker changed after the document was checked. Every entry was imported but those that what() names.
class IncompleteImport : public InvalidDefinitions {
 public:
  using InvalidDefinitions::InvalidDefinitions;
};

// Cuts short an error or a warning that quotes much of a document.
[[nodiscard]] std::string abridged(std::string remark);

}  // namespace leveret
