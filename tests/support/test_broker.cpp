#include "tests/support/test_broker.h"

#include "server/base/operation.h"
#include "server/definitions/import.h"
#include "server/definitions/parse.h"
#include "tests/support/wire.h"

namespace leveret::test {

Limits tiny_limits() {
  return {.page_slots = 8,
          .page_bytes = 512,
          .packed_pages = 3,
          .large_message_bytes = 600,
          .journal = {.block_bytes = 128, .dead_bytes_tolerated = 1024},
          .log_block_bytes = 256,
          .resident_queue_bytes = 1000,
          .resident_value_bytes = 400,
          .log_cache_bytes = 2000,
          .work_per_slice = 16,
          .work_per_exchange_slice = 12,
          .work_per_read = 4};
}

TestBroker::TestBroker(storage::Database& database, const Limits& limits, ExchangeTypes types)
    : database_(database), limits_(limits), types_(std::move(types)) {
  start();
}

void TestBroker::start_mqtt() {
  mqtt_ = std::make_unique<mqtt::Service>(*broker_,
                                          mqtt::Service::Settings{"amq.mqtt", "guest", connections_, amqp_.logins});
  settle();
}

void TestBroker::import(std::string_view definitions) {
  import_definitions(*broker_, parse_definitions(definitions));
  settle();
}

void TestBroker::settle() {
  while (!by_hand_ && run_turn()) {
  }
}

void TestBroker::step_by_hand(bool by_hand) {
  by_hand_ = by_hand;
  settle();
}

bool TestBroker::run_turn() {
  bool busy = broker_->next_timer() <= now_;
  for (Wire* wire : wires_) busy |= wire->offer_input();
  broker_->fire_timers();
  busy |= store_->can_cut();
  if (const storage::Commit* commit = broker_->cut_commit()) writing_ = commit;
  busy |= !woken_.empty();
  for (Wire* wire : std::exchange(woken_, {})) wire->serve();
  if (writing_ != nullptr && !disk_held_) {
    database_.write(*std::exchange(writing_, nullptr));
    broker_->commit_synced();
    busy = true;
  }
  return busy;
}

void TestBroker::advance(Milliseconds duration) {
  const TimePoint end = now_ + duration;
  do {
    now_ = std::clamp(broker_->next_timer(), now_, end);
    broker_->set_time(now_);
    settle();
  } while (now_ < end);
}

void TestBroker::release_disk() {
  disk_held_ = false;
  settle();
}

void TestBroker::finish_one_commit() {
  if (writing_ == nullptr) return;
  database_.write(*std::exchange(writing_, nullptr));
  broker_->commit_synced();
  settle();
}

void TestBroker::restart(Milliseconds downtime) {
  by_hand_ = false;
  broker_->begin_stopping();
  release_disk();
  shut_down_connections();
  store_->mark_clean_stop();
  settle();
  crash(downtime);
}

void TestBroker::crash(Milliseconds downtime) {
  shut_down_connections();
  for (Wire* wire : wires_) wire->disconnect();
  writing_ = nullptr;
  disk_held_ = by_hand_ = false;
  const bool had_mqtt = std::exchange(mqtt_, nullptr) != nullptr;
  broker_.reset();
  store_.reset();
  now_ += downtime;
  start();
  if (had_mqtt) start_mqtt();
}

void TestBroker::restart_as_leader() {
  mode_ = storage::Store::Mode::replicated;
  restart();
}

// The commit record is each node's own, so the next leader's says nothing of this one's revisions.
void TestBroker::fail_over(Milliseconds downtime) {
  mode_ = storage::Store::Mode::replicated;
  const storage::CommitRecord successors{.promised_term = 1, .cluster = 1};
  database_.write({{{storage::CommitRecord::key, storage::Value::of(successors.encode())}}});
  crash(downtime);
}

void TestBroker::shut_down_connections() {
  const Operation operation(broker_->scheduler());
  for (Wire* wire : wires_) wire->shut_down();
  if (mqtt_) mqtt_->stop();
}

void TestBroker::start() {
  // A cluster's node does this before its broker starts.
  if (mode_ == storage::Store::Mode::replicated) {
    for (const storage::Space space : storage::spilled_spaces) database_.discard(storage::KeyRange::of(space));
  }
  store_ = std::make_unique<storage::Store>(database_, now_, mode_);
  broker_ = std::make_unique<Broker>(*store_, types_, limits_, now_);
  if (broker_->is_blank()) {
    DefinitionsDocument defaults;
    defaults.prepend_default_host();
    defaults.prepend_default_user("guest", "guest");
    import_definitions(*broker_, defaults);
  }
  settle();
}

}  // namespace leveret::test
