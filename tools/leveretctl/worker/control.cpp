#include "tools/leveretctl/worker/control.h"

#include <array>
#include <fmt/format.h>
#include <unistd.h>

#include "common/utf8.h"

namespace leveret::ctl {
namespace {

constexpr std::chrono::seconds renewal_interval{3};
constexpr std::chrono::milliseconds state_lifetime{10'000};
constexpr std::chrono::seconds counts_interval{1};
// A full virtual host slows the clients that it keeps refusing, and it needs its workers to make room.
constexpr std::chrono::seconds silence_at_limit{15};

json::object document_in(const Delivery& delivery) {
  json::error_code not_json;
  json::value document = json::parse(delivery.body, not_json);
  return document.is_object() ? std::move(document.get_object()) : json::object();
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return as_utf8(name.data());
}

}  // namespace

void declare_worker_exchanges(AmqpLink& link) {
  link.declare_cache(state_exchange, false, {{"x-lvc-match", "topic"}});
  link.declare_cache(settings_exchange, true, {});
}

// A conflating queue gets whole documents, where another would get the patches.
std::vector<json::object> read_documents(AmqpLink& link, const std::string& exchange, const std::string& key,
                                         bool follows) {
  link.subscribe(
      exchange, key, {{"x-conflate", true}},
      {{"x-lvc-snapshot", follows ? "first" : "only"}, {"x-lvc-end-marker", true}, {"x-lvc-values-only", true}});
  std::vector<json::object> documents;
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(10);
  while (const auto delivery = link.await_delivery(deadline)) {
    if (delivery->header("x-lvc-snapshot-end") == true) return documents;
    documents.push_back(document_in(*delivery));
  }
  throw LinkError(fmt::format("the values of {} have not come", exchange));
}

Control::Control(const Address& address, const WorkerOptions& options)
    : address_(address),
      options_(options),
      identity_{{"name", options.name},
                {"queue", options.queue},
                {"host", host_name()},
                {"pid", ::getpid()},
                {"started_at", wall_now().time_since_epoch().count()}},
      key_(fmt::format("{}@{}:{}", options.name, host_name(), ::getpid())) {}

Control::~Control() {
  guard([this] { link_->publish({state_exchange, key_}, "", {{"headers", json::object({{"x-lvc-op", "delete"}})}}); });
}

void Control::connect() {
  if (link_ || Clock::now() < next_connect_) return;
  next_connect_ = Clock::now() + renewal_interval;
  try {
    link_.emplace(address_, options_.name + " (settings)", options_.heartbeat);
  } catch (const LinkError& error) {
    return drop_link(error);
  }
  guard([this] {
    declare_worker_exchanges(*link_);
    const std::vector<json::object> current = read_documents(*link_, settings_exchange, options_.name, true);
    adopt(current.empty() ? json::object() : current.back());
    next_connect_ = next_report_ = {};
  });
}

std::optional<json::object> Control::take_settings() {
  guard([this] {
    while (const auto update = link_->receive()) adopt(document_in(*update));
  });
  return std::exchange(new_settings_, std::nullopt);
}

void Control::show(const json::object& status, const json::object& counts) {
  if (status != status_ || counts != counts_) {
    next_report_ = status != status_ ? Clock::time_point() : std::min(next_report_, last_report_ + counts_interval);
    status_ = status;
    counts_ = counts;
    changed_at_ = wall_now();
  }
  if (Clock::now() < std::max(next_report_, silent_until_)) return;
  last_report_ = Clock::now();
  next_report_ = last_report_ + renewal_interval;
  json::object state = identity_;
  state.insert(status.begin(), status.end());
  state.insert(counts.begin(), counts.end());
  state["changed_at"] = changed_at_.time_since_epoch().count();
  guard([&] {
    link_->publish({state_exchange, key_}, serialize(state),
                   {{"content_type", "application/json"}, {"expiration", std::to_string(state_lifetime.count())}});
  });
}

void Control::adopt(json::object settings) {
  const json::value stop = settings["stop"];
  is_told_to_stop_ |= last_stop_ && !stop.is_null() && stop != *last_stop_;
  last_stop_ = stop;
  new_settings_ = std::move(settings);
}

void Control::guard(const std::function<void()>& action) {
  try {
    if (link_) action();
  } catch (const LinkError& error) {
    drop_link(error);
  }
}

// Any failure but a refusal is left for the worker's own connection to report.
void Control::drop_link(const LinkError& error) {
  link_.reset();
  if (is_at_limit(error)) silent_until_ = Clock::now() + silence_at_limit;
  if (error.is_refusal && std::exchange(last_failure_, error.what()) != error.what())
    report(fmt::format("{}: working with no settings or state: {}", options_.name, error.what()));
}

}  // namespace leveret::ctl
