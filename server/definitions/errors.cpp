#include "server/definitions/errors.h"

#include <fmt/format.h>

namespace leveret {

void DefinitionErrors::add(std::string error) {
  if (++count_ <= most_kept) kept_.push_back(abridged(std::move(error)));
}

std::string DefinitionErrors::text() const {
  std::string text = fmt::to_string(fmt::join(kept_, "; "));
  if (count_ > most_kept) text += fmt::format("; and {} more", count_ - most_kept);
  return text;
}

std::string abridged(std::string remark) {
  constexpr std::size_t most_bytes = 1024;
  if (remark.size() > most_bytes) return remark.substr(0, most_bytes) + "...";
  return remark;
}

}  // namespace leveret
