#pragma once

#include <cassert>

#include "server/exchanges/exchange_type.h"

namespace leveret {

// Bindings in no particular order, each removable in constant time. A binding can be in only one such list.
class BindingList {
 public:
  void add(const Binding& binding) {
    binding.position = bindings_.size();
    bindings_.push_back(&binding);
  }

  void remove(const Binding& binding) {
    assert(bindings_[binding.position] == &binding);
    bindings_.back()->position = binding.position;
    bindings_[binding.position] = bindings_.back();
    bindings_.pop_back();
  }

  void append_to(Matches& out) const {
    for (const Binding* binding : bindings_) out.push_back(binding);
  }

  [[nodiscard]] bool empty() const { return bindings_.empty(); }
  [[nodiscard]] std::size_t size() const { return bindings_.size(); }
  [[nodiscard]] const Binding* at(std::size_t position) const { return bindings_[position]; }
  [[nodiscard]] auto begin() const { return bindings_.begin(); }
  [[nodiscard]] auto end() const { return bindings_.end(); }

 private:
  Matches bindings_;
};

}  // namespace leveret
