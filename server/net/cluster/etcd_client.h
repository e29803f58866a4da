#pragma once

#include <boost/json/value.hpp>
#include <memory>
#include <vector>

#include "server/cluster/etcd.h"
#include "server/net/cluster/credentials.h"
#include "server/net/cluster/stream_io.h"

namespace leveret {

// Calls etcd through its JSON gateway. It keeps to one address until a call fails, and then moves to the next. A call
// is not repeated, unless etcd has refused its login. `io` must not run again once the client has been destroyed.
class EtcdClient final : public cluster::Etcd {
 public:
  // `on_changed` is called when a key of the cluster's may have changed.
  EtcdClient(boost::asio::io_context& io, const ClusterOptions& options, const ClusterCredentials& credentials,
             std::function<void()> on_changed);
  // Makes a client for another thread, which starts with the model's address and login, and watches nothing.
  EtcdClient(boost::asio::io_context& io, const EtcdClient& model);

  void execute(const Transaction& transaction, Callback<Outcome> done) override;
  void grant_lease(std::chrono::seconds time, Callback<LeaseId> done) override;
  void renew_lease(LeaseId lease, Callback<bool> done) override;

 private:
  using Stream = std::shared_ptr<SocketStream>;
  struct Request {
    const char* method;
    boost::json::object fields;
  };
  struct Response {
    unsigned status = 0;
    std::string body;
  };

  template <typename T>
  Async<> run(Request request, std::function<T(const boost::json::value&)> read, Callback<T> done);
  Async<boost::json::value> call(const Request& request);
  Async<> log_in();
  Async<Response> exchange(const Request& request, Milliseconds time_limit);
  Async<> send(SocketStream& stream, const Request& request);
  Async<> watch(Stream stream);
  void move_on();
  [[nodiscard]] const EtcdOptions::Address& address() const {
    return options_.etcd.addresses[failures_ % options_.etcd.addresses.size()];
  }

  boost::asio::io_context& io_;
  const ClusterOptions& options_;
  const ClusterCredentials& credentials_;
  std::function<void()> on_changed_;
  std::string prefix_;
  std::size_t failures_ = 0;
  std::string token_;
  std::vector<Stream> idle_;
  Stream watch_;
};

}  // namespace leveret
