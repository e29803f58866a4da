#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "protocol/buffer.h"
#include "server/base/buffer_pool.h"
#include "server/net/socket_stream.h"

// All that passes between the broker thread and an I/O thread. The two share no object: each knows a socket by its id,
// and ignores what comes for one that it has closed.
namespace leveret {

enum class SocketId : std::uint64_t {};

// An I/O thread reads at most this many buffers that the broker thread has yet to give back.
inline constexpr std::size_t most_reads_ahead = 2;

struct IoCommand {
  enum class Kind : std::uint8_t { open, write, read_more, end_output, close };

  Kind kind;
  SocketId socket;
  protocol::Buffer bytes{};                // What to write, or the input buffer that is given back.
  std::size_t read_size = 0;               // For open and read_more: the most to read at once from now on.
  bool acknowledges = false;               // For read_more: no reply will carry TCP's acknowledgement.
  std::unique_ptr<SocketStream> stream{};  // For open.
};

struct IoEvent {
  enum class Kind : std::uint8_t { input, input_ended, written, write_failed };

  Kind kind;
  SocketId socket;
  protocol::Buffer bytes{};  // The input, or the buffer of a write if that is now empty.
  std::size_t written = 0;
  std::string text{};  // With the first input, the name in the client's certificate. With an end, why TLS failed.
};

using IoBufferPool = BufferPool<protocol::Buffer, 8U << 20U>;

}  // namespace leveret
