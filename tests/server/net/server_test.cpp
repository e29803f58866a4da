#include "server/net/server.h"

#include <boost/asio/post.hpp>
#include <boost/asio/use_future.hpp>
#include <fmt/core.h>
#include <future>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <thread>

#include "common/temporary_folder.h"
#include "storage/rocks_database.h"
#include "tests/support/socket_clients.h"

namespace leveret::test {
namespace {

using namespace protocol;
using testing::HasSubstr;
using Verb = HttpSocket::Verb;

// A database whose backups call `before_copy` first, on the thread that writes them.
class WatchedDatabase final : public storage::Database {
 public:
  WatchedDatabase(storage::DataDirectory& directory, std::function<void()> before_copy)
      : real_(storage::open_rocks_database(directory)), before_copy_(std::move(before_copy)) {}

 private:
  void write(const storage::Commit& commit) override { real_->write(commit); }
  std::optional<storage::Value> read(const storage::Key& key) override { return real_->read(key); }
  void scan(const storage::KeyRange& range, const Visitor& visit) override { real_->scan(range, visit); }
  void discard(const storage::KeyRange& range) override { real_->discard(range); }
  void copy_to(const std::filesystem::path& path) override {
    if (before_copy_) before_copy_();
    real_->copy_to(path);
  }
  std::unique_ptr<storage::Snapshot> snapshot() override { return real_->snapshot(); }

  std::unique_ptr<storage::Database> real_;
  std::function<void()> before_copy_;
};

// A Server on a thread of its own, which has no broker until it is given one.
class Servers : public testing::Test {
 protected:
  void TearDown() override {
    if (database_) begin_stop().get();
    io_.stop();
    thread_.join();
  }

  [[nodiscard]] std::uint16_t port(std::string_view protocol) const {
    return std::ranges::find(server_.ports(), protocol, &http::Node::Port::protocol)->address.port;
  }

  [[nodiscard]] Options& options() { return options_; }

  void start_on(const std::string& name, std::function<void()> before_copy = nullptr) {
    database_.reset();
    database_ = std::make_unique<WatchedDatabase>(directory_.emplace(folder_.path() / name), std::move(before_copy));
    boost::asio::post(io_, boost::asio::use_future([this] { server_.start_broker(*database_); })).get();
  }

  // The database is closed with the broker, so that any later use of either is a use of freed memory.
  std::future<void> begin_stop() {
    const auto stopped = std::make_shared<std::promise<void>>();
    boost::asio::post(io_, [this, stopped] {
      server_.stop_broker([this, stopped] {
        database_.reset();
        directory_.reset();
        stopped->set_value();
      });
    });
    return stopped->get_future();
  }

  static void publish(HttpSocket& http, const std::string& exchange, const std::string& key, const std::string& body) {
    const auto answer = http.request(
        Verb::post, "/api/exchanges/%2F/" + exchange + "/publish",
        fmt::format(R"({{"routing_key": "{}", "payload": "{}", "properties": {{"delivery_mode": 2}}}})", key, body));
    ASSERT_EQ(answer.status, 200U) << answer.body;
  }

 private:
  TemporaryFolder folder_;
  Options options_{.data_directory = folder_.path(),
                   .backup_directory = folder_.path(),
                   .amqp_port = 0,
                   .http_port = 0,
                   .memory_limit = SIZE_MAX};
  std::optional<storage::DataDirectory> directory_;
  std::unique_ptr<storage::Database> database_;
  boost::asio::io_context io_{1};
  Server server_{io_, options_};
  std::thread thread_{[this] { io_.run(); }};
};

TEST_F(Servers, AHundredBrokersOnFourDatabasesTakeTurnsBehindTheSamePorts) {
  constexpr unsigned databases = 4;
  HttpSocket http(port("http"));
  for (unsigned round = 0; round < 100; ++round) {
    ASSERT_EQ(http.request(Verb::get, "/health").status, 503U);
    ASSERT_ANY_THROW(AmqpSocket{port("amqp")});
    start_on(std::to_string(round % databases));

    AmqpSocket amqp(port("amqp"));
    amqp.send(ExchangeDeclare{.exchange = "cache", .type = "x-lvc", .durable = true, .no_wait = true});
    amqp.send(QueueDeclare{.queue = "q", .durable = true});
    ASSERT_EQ(amqp.await<QueueDeclareOk>().message_count, round / databases);
    const HttpSocket::Answer value = http.request(Verb::get, "/api/exchanges/%2F/cache/values/k");
    ASSERT_THAT(value.body, HasSubstr(round < databases ? "Not Found" : fmt::format("round {}.", round - databases)));
    publish(http, "cache", "k", fmt::format("round {}.", round));
    publish(http, "amq.default", "q", "unacknowledged");
    amqp.send(QueueDeclare{.exclusive = true});
    amqp.send(BasicConsume{.queue = "q"});
    amqp.await<BasicDeliver>();

    std::future<void> stopped = begin_stop();
    ASSERT_EQ(amqp.await<ConnectionClose>().reply_code, 320);
    amqp.send(ConnectionCloseOk{}, 0);
    stopped.get();
  }
}

TEST_F(Servers, ABrokerStopsThoughARequestThatHasTakenMessagesIsNotBeingRead) {
  constexpr unsigned count = 64;
  HttpSocket http(port("http"));
  start_on("data");
  ASSERT_EQ(http.request(Verb::put, "/api/queues/%2F/q", R"({"durable": true})").status, 201U);
  for (unsigned sent = 0; sent < count; ++sent) publish(http, "amq.default", "q", std::string(500'000, 'x'));
  HttpSocket stalled(port("http"));
  stalled.request_without_reading(Verb::post, "/api/queues/%2F/q/get",
                                  R"({"count": 1000, "ackmode": "ack_requeue_false"})");

  begin_stop().get();
  start_on("data");
  EXPECT_THAT(http.request(Verb::get, "/api/queues/%2F/q").body,
              HasSubstr(fmt::format(R"("messages_ready":{},)", count)));
}

TEST_F(Servers, AStopWaitsForABackupThatHasBegunAndTheAnswerSaysThatItIsWhole) {
  std::promise<void> copying;
  std::promise<void> may_go_on;
  start_on("data", [&] {
    copying.set_value();
    may_go_on.get_future().wait();
  });
  HttpSocket http(port("http"));
  ASSERT_EQ(http.request(Verb::put, "/api/queues/%2F/q", R"({"durable": true})").status, 201U);
  AmqpSocket amqp(port("amqp"));
  auto answer =
      std::async(std::launch::async, [&] { return http.request(Verb::post, "/api/backups", R"({"path": "copy"})"); });
  copying.get_future().wait();

  std::future<void> stopped = begin_stop();
  amqp.await<ConnectionClose>();
  amqp.send(ConnectionCloseOk{}, 0);
  may_go_on.set_value();
  stopped.get();
  EXPECT_THAT(answer.get().body, HasSubstr("copy is whole"));
  start_on("copy");
  EXPECT_EQ(http.request(Verb::get, "/api/queues/%2F/q").status, 200U);
}

TEST_F(Servers, AnotherBrokerStartsAfterOneThatCouldNot) {
  HttpSocket http(port("http"));
  options().definitions_file = "absent.json";
  EXPECT_ANY_THROW(start_on("data"));
  EXPECT_EQ(http.request(Verb::get, "/api/overview").status, 503U);
  options().definitions_file.clear();
  start_on("other");
  EXPECT_EQ(http.request(Verb::get, "/api/overview").status, 200U);
}

}  // namespace
}  // namespace leveret::test
