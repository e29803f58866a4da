#pragma once

#include <cstdint>

namespace leveret {

// One turn's share of a long job. What the job sends or reads is counted against it too.
class Slice {
 public:
  Slice(std::uint64_t& work_done, std::uint64_t allowed) : work_done_(work_done), end_(work_done + allowed) {}

  // False once it is used up.
  [[nodiscard]] bool take_step() { return work_done_++ < end_; }

 private:
  std::uint64_t& work_done_;
  std::uint64_t end_;
};

}  // namespace leveret
