#pragma once

#include <memory>
#include <vector>

#include "tools/leveretctl/fields.h"
#include "tools/leveretctl/worker/job.h"

namespace leveret::ctl {

// The properties of the dead letter that the broker would make of a delivery, with headers added that say why its job
// failed. The rest keep their AMQP types. It points into the delivery.
class ParkedCopy {
 public:
  // `reason` is as in x-death.
  ParkedCopy(const Delivery& delivery, const std::string& queue, std::string_view reason, const Outcome& outcome);
  ParkedCopy(const ParkedCopy&) = delete;
  ParkedCopy& operator=(const ParkedCopy&) = delete;

  [[nodiscard]] const amqp_basic_properties_t& properties() const { return properties_; }

 private:
  void record_death();

  amqp_pool_t pool_{};
  std::unique_ptr<amqp_pool_t, void (*)(amqp_pool_t*)> pool_owner_{&pool_, empty_amqp_pool};
  json::object death_;
  json::object added_;
  FieldEncoder encoder_;
  std::vector<amqp_field_value_t> deaths_;
  std::vector<amqp_table_entry_t> headers_;
  amqp_basic_properties_t properties_{};
};

}  // namespace leveret::ctl
