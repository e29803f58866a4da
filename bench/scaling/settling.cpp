#include <numeric>
#include <random>

#include "bench/scaling/operation.h"

namespace leveret::perf::scaling {
namespace {

using namespace protocol;

// Leaves `worker` with every message of the queue "q" unacknowledged, and with no consumer.
void hold_all(Trial& trial, Client& worker, const Fields& arguments = {}, std::string_view body = "message") {
  trial.client().declare_queue("dead");
  trial.client().declare_queue("q", with_dead_letters("dead", arguments));
  trial.client().finish();
  worker.send(BasicConsume{.queue = "q", .consumer_tag = "worker", .no_wait = true});
  worker.finish();
  worker.fill("q", trial.size(), body);
  worker.await_deliveries(trial.size());
  worker.call<BasicCancelOk>(BasicCancel{.consumer_tag = "worker"});
}

void close_channel(Client& worker) { worker.call<ChannelCloseOk>(ChannelClose{.reply_code = 200}); }
void recover(Client& worker) { worker.call<BasicRecoverOk>(BasicRecover{.requeue = true}); }
void nack_all(Client& worker) {
  worker.send(BasicNack{.multiple = true, .requeue = true});
  worker.finish();
}

// The channel is closed for a delivery from another queue, whose timeout is short.
void time_out(Client& worker) {
  worker.declare_queue("urgent", {{"x-consumer-timeout", 1}});
  worker.consume("urgent");
  worker.publish("", "urgent");
  try {
    worker.await_deliveries(worker.delivered() + 2);
  } catch (const Refusal&) {
    return;
  }
  throw std::runtime_error("a message came twice");
}

// `give_back` must bring every message to `destination`.
auto requeue(void (*give_back)(Client&), const char* destination = "q", const Fields& arguments = {}) {
  return [=](Trial& trial) {
    Client worker(trial.address());
    hold_all(trial, worker, arguments);
    trial.measure([&] {
      give_back(worker);
      trial.client().await_ready(destination, trial.size());
    });
  };
}

std::vector<std::uint64_t> shuffled_tags(std::uint64_t count) {
  std::vector<std::uint64_t> tags(count);
  std::iota(tags.begin(), tags.end(), 1);
  std::ranges::shuffle(tags, std::mt19937_64(1));
  return tags;
}

auto reject_at_random(bool requeues, std::size_t body_bytes = 7) {
  return [=](Trial& trial) {
    Client& client = trial.client();
    hold_all(trial, client, {}, std::string(body_bytes, 'x'));
    const std::vector<std::uint64_t> tags = shuffled_tags(trial.size());
    trial.measure([&] {
      for (const std::uint64_t tag : tags) client.send(BasicReject{tag, requeues});
      client.await_ready(requeues ? "q" : "dead", trial.size());
    });
  };
}

void ack_at_random(Trial& trial) {
  hold_all(trial, trial.client());
  const std::vector<std::uint64_t> tags = shuffled_tags(trial.size());
  trial.measure([&] {
    for (const std::uint64_t tag : tags) trial.client().send(BasicAck{tag, false});
  });
}

void shared_prefetch(Trial& trial) {
  constexpr std::uint64_t messages_each = 4;
  Client& client = trial.client();
  client.declare_bound_queues(trial.size(), "amq.fanout");
  client.publish_keys("amq.fanout", messages_each);
  client.call<BasicQosOk>(BasicQos{.prefetch_count = 100, .global = true});
  for (std::uint64_t index = 0; index < trial.size(); ++index) client.consume(numbered("q", index));
  trial.measure([&] {
    for (std::uint64_t tag = 1; tag <= messages_each * trial.size(); ++tag) {
      client.await_deliveries(tag);
      client.send(BasicAck{tag, false});
    }
  });
}

void commit_publishes(Trial& trial) {
  Client& client = trial.client();
  client.declare_queue("q");
  client.select_transactions();
  client.fill("q", trial.size());
  trial.measure([&] { client.call<TxCommitOk>(TxCommit{}); });
  require_count("messages were committed", client.ready("q"), trial.size());
}

void roll_back_publishes(Trial& trial) {
  Client& client = trial.client();
  client.declare_queue("q");
  client.select_transactions();
  client.fill("q", trial.size());
  trial.measure([&] { client.call<TxRollbackOk>(TxRollback{}); });
  require_count("messages were committed", client.ready("q"), 0);
}

// Leaves every message of the queue "q" delivered to the trial's client, in a transaction.
void hold_in_transaction(Trial& trial) {
  Client publisher(trial.address());
  publisher.declare_queue("q");
  publisher.fill("q", trial.size());
  trial.client().select_transactions();
  trial.client().consume("q");
  trial.client().await_deliveries(trial.size());
}

template <typename Request, typename Reply>
void end_transaction_of_acks(Trial& trial) {
  hold_in_transaction(trial);
  for (const std::uint64_t tag : shuffled_tags(trial.size())) trial.client().send(BasicAck{tag, false});
  trial.measure([&] { trial.client().call<Reply>(Request{}); });
}

void roll_back_often(Trial& trial) {
  hold_in_transaction(trial);
  trial.measure([&] {
    for (std::uint64_t tag = 1; tag <= trial.size(); tag += 1000) {
      trial.client().send(BasicAck{tag, false});
      trial.client().call<TxRollbackOk>(TxRollback{});
    }
  });
}

}  // namespace

std::vector<Operation> settling_operations() {
  return {
      {"requeue-close", "Closes a channel with N unacknowledged", 200'000, requeue(close_channel)},
      {"requeue-recover", "Requeues N with basic.recover", 200'000, requeue(recover)},
      {"requeue-nack", "Requeues N with one basic.nack", 200'000, requeue(nack_all)},
      {"requeue-timeout", "Has a channel with N unacknowledged closed by a consumer timeout", 200'000,
       requeue(time_out)},
      {"requeue-past-limit", "Closes a channel whose N unacknowledged are then dead-lettered", 200'000,
       requeue(close_channel, "dead", {{"x-delivery-limit", 0}})},
      {"requeue-random", "Requeues N, one by one in random order", 200'000, reject_at_random(true)},
      {"reject-random", "Rejects N in random order into a dead-letter queue", 200'000, reject_at_random(false)},
      {"reject-paged", "The same with 100 B bodies, most of which are then only on disk", 200'000,
       reject_at_random(false, 100)},
      {"ack-random", "Acknowledges N in random order", 200'000, ack_at_random},
      {"shared-prefetch", "Acknowledges 4 for each of N consumers under a channel's prefetch", 5000, shared_prefetch},
      {"tx-commit-publishes", "Commits N publishes", 200'000, commit_publishes},
      {"tx-rollback-publishes", "Rolls back N publishes", 200'000, roll_back_publishes},
      {"tx-commit-acks", "Commits N acknowledgements", 200'000, end_transaction_of_acks<TxCommit, TxCommitOk>},
      {"tx-rollback-acks", "Rolls back N acknowledgements", 200'000, end_transaction_of_acks<TxRollback, TxRollbackOk>},
      {"tx-rollback-often", "Rolls back one acknowledgement for each 1,000 of N unacknowledged", 200'000,
       roll_back_often},
  };
}

}  // namespace leveret::perf::scaling
