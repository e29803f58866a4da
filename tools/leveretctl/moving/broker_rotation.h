#pragma once

#include <utility>
#include <vector>

#include "tools/leveretctl/amqp_link.h"

namespace leveret::ctl {

// The addresses of one end of a move. It keeps to the last one that has worked.
class BrokerRotation {
 public:
  // Requires at least one address.
  explicit BrokerRotation(std::vector<Address> brokers) : brokers_(std::move(brokers)) {}

  [[nodiscard]] const Address& current() const { return brokers_[index_]; }

  // Tries each address once, until `connect_to` returns. If every call throws a LinkError, the last is thrown on.
  void connect(const auto& connect_to) {
    for (std::size_t untried = brokers_.size();; --untried) {
      try {
        return connect_to(current());
      } catch (const LinkError&) {
        index_ = (index_ + 1) % brokers_.size();
        if (untried == 1) throw;
      }
    }
  }

 private:
  std::vector<Address> brokers_;
  std::size_t index_ = 0;
};

}  // namespace leveret::ctl
