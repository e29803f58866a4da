#include "server/http/call.h"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "common/hang_up.h"
#include "server/base/lifetime.h"
#include "server/definitions/parse.h"
#include "server/http/json_text.h"

namespace leveret::http {
namespace {

namespace asio = boost::asio;

constexpr std::chrono::microseconds turn_time{400};
constexpr std::chrono::seconds longest_wait{60};

Task as_task(const std::function<void()>& work) {
  work();
  co_return;
}

}  // namespace

// Wakes a call on whichever event it is registered for: a sync, a gate change, or the end of a binding or a job.
class Call::Wait final : public storage::SyncWaiter,
                         public PublishGate::Waiter,
                         public BindingWaiter,
                         public JobWaiter {
 public:
  Wait(Call& call, const asio::any_io_executor& executor) : call_(call), timer_(executor, longest_wait) {}

  Task until_woken(const char* awaited) {
    boost::system::error_code cancelled;
    call_.suspend();
    call_.waiting_ = this;
    if (!woken_) co_await timer_.async_wait(asio::redirect_error(asio::use_awaitable, cancelled));
    call_.waiting_ = nullptr;
    call_.resume();
    if (!std::exchange(woken_, false))
      throw unavailable(fmt::format("{} has not come in {} s", awaited, longest_wait.count()));
  }

  void wake() {
    woken_ = true;
    timer_.cancel();
  }

 private:
  void on_sync() override { wake(); }
  void on_gate_changed() override { wake(); }
  void on_binding_done() override { wake(); }
  void on_job_end() override { wake(); }

  Call& call_;
  asio::steady_timer timer_;
  bool woken_ = false;
};

Broker& Call::broker() const {
  if (node.broker == nullptr) throw unavailable("the broker is not running");
  return *node.broker;
}

TimePoint Call::now() const { return uses_broker ? broker().now() : time_of_day(); }

bool Call::has_right(Right right, const std::string& host_name, std::string_view name) const {
  const auto granted = user->permissions.find(host_name);
  return granted != user->permissions.end() && granted->second->allows(right, name.empty() ? "amq.default" : name);
}

VirtualHost& Call::host_named(const std::string& name) const {
  VirtualHost& host = found(broker().find_host(name));
  if (!is_administrator() && !user->permissions.contains(host.name()))
    throw not_authorised("User not authorised to access virtual host");
  return host;
}

std::vector<std::string> Call::host_names() const {
  return target.has("vhost") ? std::vector{host().name()} : hosts_where(is_administrator());
}

std::vector<std::string> Call::watched_host_names() const { return hosts_where(is_monitor()); }

std::vector<std::string> Call::hosts_where(bool sees_all) const {
  std::vector<std::string> names;
  for (const auto& [name, host] : broker().hosts()) {
    if (sees_all || user->permissions.contains(name)) names.push_back(name);
  }
  return names;
}

HostAccess Call::access_to(const std::string& host_name) const {
  VirtualHost& host = host_named(host_name);
  const auto permissions = user->permissions.find(host_name);
  if (permissions == user->permissions.end())
    throw not_authorised(
        fmt::format("Access refused: user '{}' has no permissions in vhost '{}'", user->name, host_name));
  return {host, user, permissions->second, nullptr};
}

std::string Call::exchange_name(std::string_view part) const {
  return target[part] == "amq.default" ? "" : target[part];
}

Queue& Call::queue_for(Right right) const {
  Queue* queue = nullptr;
  require(access().find_queue_for(right, target["queue"], queue));
  return *queue;
}

Exchange& Call::exchange_for(Right right) const {
  const HostAccess allowed = access();
  Exchange* exchange = nullptr;
  require(allowed.authorize_exchange(right, exchange_name()));
  require(allowed.find_exchange(exchange_name(), exchange));
  return *exchange;
}

json::value& Call::document_of_body() {
  if (!document_)
    document_ = body.empty() ? json::object() : parse_json(body, invalid_bytes() == InvalidBytes::escaped);
  if (!document_->is_object()) throw bad_request("the body must be a JSON object");
  return *document_;
}

json::object& Call::document() { return document_of_body().get_object(); }

void Call::reply(const json::value& value, Status status) {
  response.result(status);
  response.body() = text_of(value);
}

void Call::write_json(const json::value& value) { write(text_of(value)); }

void Call::resume() {
  if (broker().is_stopping()) throw unavailable("the broker is stopping");
  if (node.cluster != nullptr && !node.cluster->serves_here()) throw unavailable("this node is not the leader");
  node.begin_work();
  if (user && actor_.user.empty()) actor_ = {user->name, peer.address, true};
  acting_.emplace(broker().events(), actor_);
  operation_.emplace(broker().scheduler());
  if (!jobs_before_) jobs_before_ = broker().jobs().last_started();
  turn_end_ = std::chrono::steady_clock::now() + turn_time;
}

void Call::suspend() {
  if (operation_) {
    operation_->end();
    busy_time_ += std::chrono::steady_clock::now() - (turn_end_ - turn_time);
  }
  operation_.reset();
  acting_.reset();
}

Task Call::pause() {
  const bool sends_part = response.body().size() >= part_bytes;
  if (sends_part && awaits_leadership) co_await await_leadership();
  suspend();
  has_paused_ = true;
  if (sends_part) co_await send_(response);
  co_await asio::post(co_await asio::this_coro::executor, asio::use_awaitable);
  resume();
}

Task Call::await_jobs(JobRange range, const char* awaited) {
  Wait wait(*this, co_await asio::this_coro::executor);
  while (broker().jobs().is_any_running(range)) {
    broker().jobs().await(wait);
    co_await wait.until_woken(awaited);
  }
}

Task Call::await_earlier_jobs() {
  co_await await_jobs(broker().jobs().started_since({}), "nothing is changed: the end of earlier work");
  require_user();
}

void Call::require_user() const {
  if (user && broker().users().find(user->name) != user) throw not_authorised("The user has been deleted");
}

Task Call::await_sync() {
  storage::Store& store = broker().store();
  const JobNumber before = jobs_before_.value_or(broker().jobs().last_started());
  co_await await_jobs(broker().jobs().started_since(before), "the change is under way, but its end");
  Wait wait(*this, co_await asio::this_coro::executor);
  for (const storage::CommitNumber commit = store.open_commit(); !store.is_synced(commit);) {
    store.await(wait);
    co_await wait.until_woken("the change is made, but its sync");
  }
}

// A commit is the proof, even an empty one. While none can be synced, operators must still see what is going on, so
// etcd is asked instead; but that does not show that what the call has read will last.
Task Call::await_leadership() {
  if (node.cluster == nullptr) co_return;
  if (!operation_) resume();
  storage::Store& store = broker().store();
  PublishGate& gate = broker().gate();
  const storage::CommitNumber commit = store.open_commit();
  while (!gate.is_on(Alarm::too_few_copies)) {
    Wait wait(*this, co_await asio::this_coro::executor);
    store.await(wait);
    gate.await(wait);
    co_await wait.until_woken("the other nodes' answer");
    if (store.is_synced(commit)) co_return;
  }
  if (shows_values) throw unavailable("too few copies are in sync to vouch for a value");
  Wait wait(*this, co_await asio::this_coro::executor);
  const Lifetime lifetime;
  bool leads = false;
  node.cluster->verify_leadership(lifetime.guard([&](bool answer) {
    leads = answer;
    wait.wake();
  }));
  co_await wait.until_woken("etcd's answer");
  if (!leads) throw unavailable("neither the other nodes nor etcd can vouch for this leader");
}

Task Call::await_room() {
  PublishGate& gate = broker().gate();
  Wait wait(*this, co_await asio::this_coro::executor);
  while (!gate.is_open()) {
    if (!gate.alarm_reason().empty()) throw unavailable(fmt::format("publishing is blocked: {}", gate.alarm_reason()));
    gate.await(wait);
    co_await wait.until_woken("room on the way to the disk");
  }
}

Task Call::await_finish(Binding& binding) {
  Wait wait(*this, co_await asio::this_coro::executor);
  binding.waiters.push_back(wait);
  co_await wait.until_woken("the end of the binding's snapshot");
}

Task Call::run_on_helper(std::function<void()> work) {
  suspend();
  if (!node.helper) node.helper.emplace(1);
  const std::function<void()> unless_interrupted = [&] {
    if (!is_interrupted_) work();
  };
  co_await asio::co_spawn(*node.helper, as_task(unless_interrupted), asio::use_awaitable);
  resume();
}

Task Call::run_on_helper_if(bool is_long, const std::function<void()>& work) {
  return is_long ? run_on_helper(work) : as_task(work);
}

void Call::interrupt() {
  is_interrupted_ = true;
  if (waiting_ != nullptr) waiting_->wake();
}

bool Call::has_caller_left() const { return has_paused_ && has_hung_up(peer.socket); }

}  // namespace leveret::http
