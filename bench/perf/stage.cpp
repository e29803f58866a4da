#include "bench/perf/stage.h"

#include <fmt/core.h>
#include <random>

#include "bench/perf/payload.h"
#include "bench/perf/traffic.h"
#include "protocol/field_writer.h"

namespace leveret::perf {

using namespace protocol;

namespace {

std::string binding_key(const Workload& workload, std::size_t key) {
  if (workload.is_cache()) return "#";
  if (workload.exchange_type == "topic") return KeyNames().key_pattern(key, key % 2 == 0 ? "*" : "#");
  return routing_key(key);
}

}  // namespace

Stage::Stage(const Address& address, const Workload& workload)
    : link_(address), exchange_(fmt::format("perf-{:08x}", std::random_device()())) {
  const Table arguments = Table::build([&](FieldWriter& out) {
    if (workload.binds_patterns_to_cache()) out.name("x-lvc-match").text("topic");
    if (workload.history > 0) out.name("x-lvc-history").integer(workload.history);
  });
  link_.call<ExchangeDeclareOk>(ExchangeDeclare{
      .exchange = exchange_, .type = workload.exchange_type, .durable = true, .arguments = arguments.view()});
  const Table queue_type = Table::build([&](FieldWriter& out) {
    if (workload.quorum) out.name("x-queue-type").text("quorum");
    if (workload.is_stream()) out.name("x-queue-type").text("stream");
  });
  for (std::size_t index = 0; index < workload.queues && workload.groups == 0; ++index) {
    add_queue(workload, queues_.emplace_back(fmt::format("{}-{}", exchange_, index)), queue_type);
  }
  const Table conflate = Table::build([](FieldWriter& out) { out.name("x-conflate").boolean(true); });
  for (std::size_t index = 0; index < workload.conflating; ++index) {
    add_queue(workload, conflating_queues_.emplace_back(fmt::format("{}-conflating-{}", exchange_, index)), conflate);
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

void Stage::add_queue(const Workload& workload, const std::string& name, const Table& own_arguments) {
  const auto declare = [this](const std::string& queue, const Table& arguments) {
    declare_queue(link_, queue, arguments);
    declared_queues_.push_back(queue);
  };
  declare(name, own_arguments);
  if (workload.delay_ms > 0) {
    declare(name + "-delay", Table::build([&](FieldWriter& out) {
              out.name("x-message-ttl").integer(workload.delay_ms);
              out.name("x-dead-letter-exchange").text("").name("x-dead-letter-routing-key").text(name);
            }));
  }
  const std::size_t bindings = workload.is_cache() || workload.exchange_type == "fanout" ? 1 : workload.keys;
  for (std::size_t index = 0; index < bindings; ++index) {
    const std::string key = binding_key(workload, index);
    link_.call<QueueBindOk>(QueueBind{.queue = declared_queues_.back(), .exchange = exchange_, .routing_key = key});
  }
}

}  // namespace leveret::perf
