#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace leveret::storage {

// Names a piece of topology, a user, a page, a journal block or a blob. Ids rise, and are never reused.
using Id = std::uint64_t;

// The kinds of record. These letters are stored; docs/storage.md describes each.
enum class Space : char {
  run = 'R',
  commit = 'I',
  recent_keys = 'K',
  virtual_host = 'V',
  user = 'U',
  policy = 'O',
  operator_policy = 'N',
  exchange = 'E',
  queue = 'Q',
  binding = 'B',
  parameter = 'X',
  signing_key = 'T',
  client_session = 'M',
  page_state = 'P',
  page_chunk = 'c',
  spilled_chunk = 's',
  journal_block = 'j',
  spilled_journal_block = 't',
  deletion_block = 'd',
  spilled_deletion_block = 'u',
  exchange_state = 'S',
  log_summary = 'G',
  log_chunk = 'g',
  spilled_log_chunk = 'h',
  blob_size = 'L',
  blob_piece = 'l',
};

// These hold transient messages that had to leave memory, and mean nothing to the next broker.
inline constexpr std::array spilled_spaces{Space::spilled_chunk, Space::spilled_journal_block,
                                           Space::spilled_deletion_block, Space::spilled_log_chunk};

[[nodiscard]] constexpr bool is_spilled(Space space) { return std::ranges::count(spilled_spaces, space) > 0; }

// Every key has this one shape, and keys sort as their members do.
struct Key {
  static constexpr std::size_t encoded_size = 21;
  using Encoded = std::array<char, encoded_size>;

  Space space{};
  Id owner = 0;
  Id item = 0;
  std::uint32_t part = 0;

  [[nodiscard]] Encoded encode() const;
  [[nodiscard]] static Key decode(std::string_view encoded);
  [[nodiscard]] std::string describe() const;

  auto operator<=>(const Key&) const = default;
};

// From `begin` up to, and not including, `end`.
struct KeyRange {
  Key begin;
  Key end;

  [[nodiscard]] static KeyRange all() { return {{}, {static_cast<Space>('~')}}; }
  [[nodiscard]] static KeyRange of(Space space) {
    return {{space}, {static_cast<Space>(static_cast<char>(space) + 1)}};
  }
  [[nodiscard]] static KeyRange of(Space space, Id owner) { return {{space, owner}, {space, owner + 1}}; }
};

}  // namespace leveret::storage
