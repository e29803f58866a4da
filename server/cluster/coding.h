#pragma once

#include <string>

#include "server/cluster/ids.h"
#include "storage/coding.h"
#include "storage/key.h"

// The parts that the stored key log and the messages between nodes share.
namespace leveret::cluster {

inline void put_header(std::string& out, const CommitHeader& header) {
  storage::put_numbers(out, header.term, header.index, header.total_bytes, header.made_at);
}

[[nodiscard]] inline CommitHeader read_header(storage::Decoder& in) {
  return {in.number(), in.number(), in.number(), in.number()};
}

inline void put_key(std::string& out, const storage::Key& key) {
  storage::put_numbers(out, static_cast<std::uint8_t>(key.space), key.owner, key.item, key.part);
}

[[nodiscard]] inline storage::Key read_key(storage::Decoder& in) {
  return {static_cast<storage::Space>(in.number_below(128)), in.number(), in.number(),
          static_cast<std::uint32_t>(in.number())};
}

}  // namespace leveret::cluster
