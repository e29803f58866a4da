#pragma once

#include <functional>

#include "server/base/lifetime.h"
#include "server/cluster/context.h"

namespace leveret::cluster {

// A lease in etcd, which is renewed while this object lives. It only decides when to fail over: nothing is safe because
// a lease has time left.
class Lease {
 public:
  Lease(Context& context, std::function<void()> on_granted) : context_(context), renewed_at_(context.now) {
    etcd().grant_lease(std::chrono::ceil<std::chrono::seconds>(context.settings.lease),
                       lifetime_.guard([this, on_granted = std::move(on_granted)](const auto& answer) {
                         is_asking_ = false;
                         is_lost_ = !answer.value;
                         if (!answer.value) return;
                         id_ = *answer.value;
                         on_granted();
                       }));
  }

  // Returns zero until the lease is granted.
  [[nodiscard]] Etcd::LeaseId id() const { return id_; }
  [[nodiscard]] bool is_lost() const { return is_lost_; }
  [[nodiscard]] bool may_have_expired() const { return context_.now - renewed_at_ > context_.settings.lease; }

  void tick() {
    if (is_asking_ || is_lost_ || context_.now - renewed_at_ < context_.settings.lease / 4) return;
    is_asking_ = true;
    etcd().renew_lease(id_, lifetime_.guard([this, asked_at = context_.now](const Etcd::Answer<bool>& answer) {
      is_asking_ = false;
      is_lost_ = answer.value == false;
      if (answer.value == true) renewed_at_ = asked_at;
    }));
  }

 private:
  [[nodiscard]] Etcd& etcd() const { return context_.coordinator.etcd(); }

  Context& context_;
  Etcd::LeaseId id_{};
  Milliseconds renewed_at_;
  bool is_asking_ = true;
  bool is_lost_ = false;
  Lifetime lifetime_;
};

}  // namespace leveret::cluster
