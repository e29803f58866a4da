#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/thread_pool.hpp>
#include <functional>
#include <memory>
#include <optional>

#include "server/base/lifetime.h"
#include "server/broker/broker.h"
#include "server/config/options.h"

namespace leveret {

class Import;

// Does what load_definitions() does for a broker that is serving clients, and logs the outcome. A thread of its own
// reads the file, and the broker thread imports it a slice at a time. Belongs to the broker thread.
class DefinitionsReloader final : private storage::SyncWaiter {
 public:
  // `begin_work` is called before each slice.
  DefinitionsReloader(boost::asio::io_context& io, Broker& broker, const Options& options,
                      std::function<void()> begin_work);
  ~DefinitionsReloader();

  // If a reload is under way, another follows it, since the file may have changed after it was read. When the last
  // reload has succeeded or failed, the service manager is told that the broker is ready.
  void reload();

 private:
  void read_file(bool is_blank);
  void run_slice();
  void schedule_slice();
  void on_sync() override { schedule_slice(); }
  void fail(const std::string& outcome);
  void finish();

  boost::asio::io_context& io_;
  Broker& broker_;
  const Options& options_;
  std::function<void()> begin_work_;
  Lifetime lifetime_;
  bool is_under_way_ = false;
  bool is_wanted_again_ = false;
  std::unique_ptr<Import> import_;  // Belongs to the helper thread until it schedules the first slice.
  // Started when first needed. It is the last member, so that its thread ends first.
  std::optional<boost::asio::thread_pool> helper_;
};

}  // namespace leveret
