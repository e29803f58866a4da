#include "bench/perf/stage.h"

#include <fmt/core.h>

#include <random>

#include "bench/perf/payload.h"
#include "protocol/field_writer.h"

namespace leveret::perf {

using namespace protocol;

Stage::Stage(const Address& address, const Workload& workload)
    : link_(address), exchange_(fmt::format("perf-{:08x}", std::random_device()())) {
  link_.call<ExchangeDeclareOk>(
      ExchangeDeclare{.exchange = exchange_, .type = workload.exchange_type, .durable = true});
  for (std::size_t index = 0; index < workload.queues; ++index) {
    add_queue(workload, queues_.emplace_back(fmt::format("{}-{}", exchange_, index)));
  }
}

Stage::~Stage() {
  try {
    for (const std::string& queue : declared_queues_) link_.call<QueueDeleteOk>(QueueDelete{.queue = queue});
    link_.call<ExchangeDeleteOk>(ExchangeDelete{.exchange = exchange_});
    link_.close();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "leveret-perf: could not delete %s and its queues: %s\n", exchange_.c_str(), error.what());
  }
}

void Stage::add_queue(const Workload& workload, const std::string& name) {
  const auto declare = [this](const std::string& queue, const Table& arguments) {
    link_.call<QueueDeclareOk>(QueueDeclare{.queue = queue, .durable = true, .arguments = arguments.view()});
    declared_queues_.push_back(queue);
  };
  declare(name, {});
  if (workload.delay_ms > 0) {
    declare(name + "-delay", Table::build([&](FieldWriter& out) {
              out.name("x-message-ttl").integer(workload.delay_ms);
              out.name("x-dead-letter-exchange").text("").name("x-dead-letter-routing-key").text(name);
            }));
  }
  for (std::size_t index = 0; index < workload.keys; ++index) {
    std::string key = routing_key(index);
    if (workload.exchange_type == "topic")
      key.replace(key.rfind('.') + 1, std::string::npos, index % 2 == 0 ? "*" : "#");
    link_.call<QueueBindOk>(QueueBind{.queue = declared_queues_.back(), .exchange = exchange_, .routing_key = key});
  }
}

}  // namespace leveret::perf
