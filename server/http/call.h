#pragma once

#include <atomic>
#include <boost/asio/awaitable.hpp>
#include <boost/beast/http/message.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/json/value.hpp>
#include <utility>

#include "server/base/operation.h"
#include "server/base/table_json.h"
#include "server/clients/host_access.h"
#include "server/definitions/json_entry.h"
#include "server/http/failure.h"
#include "server/http/node.h"
#include "server/http/target.h"
#include "server/http/token.h"

namespace leveret::http {

namespace json = boost::json;
using Verb = boost::beast::http::verb;
using Header = boost::beast::http::field;
using Task = boost::asio::awaitable<void>;

// Reads the system's clock, for work that a node does even when it has no broker to ask for the time.
[[nodiscard]] inline TimePoint time_of_day() {
  return std::chrono::floor<TimePoint::duration>(std::chrono::system_clock::now());
}

// One request, and its answer. A handler runs on the broker thread. Anything in the broker may change or go while it
// awaits, so it keeps names, and looks things up again.
class Call {
 public:
  using Request = boost::beast::http::request_header<>;
  using Response = boost::beast::http::response<boost::beast::http::string_body>;
  // Sends the response as far as it has got, and empties its body.
  using Sender = std::function<Task(Response&)>;

  Call(Node& running, const Peer& client, Request header, Sender send, std::function<ReleasedSocket()> release)
      : node(running), peer(client), request(std::move(header)), send_(std::move(send)), release_(std::move(release)) {}

  // Fails with a 503 if no broker is running.
  [[nodiscard]] Broker& broker() const;

  [[nodiscard]] TimePoint now() const;

  [[nodiscard]] bool is_administrator() const { return user->has_tag("administrator"); }
  [[nodiscard]] bool is_monitor() const { return is_administrator() || user->has_tag("monitoring"); }
  // Returns whether the user has that right to a queue or an exchange of that name. The name "" is the default
  // exchange's.
  [[nodiscard]] bool has_right(Right right, const std::string& host_name, std::string_view name) const;

  // Returns the virtual host in the path. Fails unless it exists and the user may see it.
  [[nodiscard]] VirtualHost& host() const { return host_named(target["vhost"]); }
  // Returns the virtual host in the path or, if the path names none, every host that the user may see.
  [[nodiscard]] std::vector<std::string> host_names() const;
  // Returns the virtual hosts whose totals the user may see.
  [[nodiscard]] std::vector<std::string> watched_host_names() const;
  [[nodiscard]] std::vector<std::string> all_host_names() const { return hosts_where(true); }
  // Returns the user's access to the path's virtual host. Even an administrator needs permissions there to change
  // anything or to read messages.
  [[nodiscard]] HostAccess access() const { return access_to(target["vhost"]); }
  [[nodiscard]] HostAccess access_to(const std::string& host_name) const;
  // Returns the exchange name that the path has as `part`. "amq.default" stands for the default exchange.
  [[nodiscard]] std::string exchange_name(std::string_view part = "exchange") const;
  [[nodiscard]] Queue& queue_for(Right right) const;
  [[nodiscard]] Exchange& exchange_for(Right right) const;

  // Returns the body as JSON. An empty body counts as an empty object.
  [[nodiscard]] json::object& document();
  [[nodiscard]] JsonEntry fields() { return {document_of_body(), ""}; }

  // Whether the caller asks for more in the answer than RabbitMQ gives.
  [[nodiscard]] bool wants_details() const { return target.flag("details"); }
  [[nodiscard]] InvalidBytes invalid_bytes() const {
    return target.flag("escape_bytes") ? InvalidBytes::escaped : InvalidBytes::replaced;
  }
  [[nodiscard]] std::string text_of(const json::value& value) const { return to_text(value, invalid_bytes()); }
  void reply(const json::value& value, Status status = Status::ok);
  void write(std::string_view text) { response.body() += text; }
  void write_json(const json::value& value);
  void answer_put(bool existed) { response.result(existed ? Status::no_content : Status::created); }
  // Gives up the socket, on which HTTP then sends nothing. The handler must not await anything afterwards.
  [[nodiscard]] ReleasedSocket release_socket() {
    has_released_socket_ = true;
    return release_();
  }
  [[nodiscard]] bool has_released_socket() const { return has_released_socket_; }

  // resume() opens an Operation on the broker, and suspend() ends it. A call waits only while it is suspended.
  void resume();
  void suspend();
  // A turn also ends when a part of the response is ready to be sent, so that a slow client bounds the memory.
  [[nodiscard]] bool is_turn_over() const {
    return response.body().size() >= part_bytes || std::chrono::steady_clock::now() >= turn_end_;
  }
  // Returns how long the call has kept the broker's thread, up to its last suspend().
  [[nodiscard]] std::chrono::steady_clock::duration busy_time() const { return busy_time_; }
  // Lets the broker's clients have a turn, and sends the response so far if it is large.
  [[nodiscard]] Task pause();
  // Waits for the running jobs, so that a declaration does not find an object that is still being deleted. Fails if
  // the caller has been deleted by then.
  [[nodiscard]] Task await_earlier_jobs();
  // Fails if the caller has been deleted during a wait.
  void require_user() const;
  // Waits until the jobs that began during the call have ended, and every change so far would survive a power cut.
  [[nodiscard]] Task await_sync();
  // In a cluster, waits until it is certain that this node was still the leader when the call read the broker.
  [[nodiscard]] Task await_leadership();
  // Waits until there is room for publishing. During an alarm it fails instead.
  [[nodiscard]] Task await_room();
  [[nodiscard]] Task await_finish(Binding& binding);
  // `work` runs on another thread, and must not touch the broker.
  [[nodiscard]] Task run_on_helper(std::function<void()> work);
  [[nodiscard]] Task run_on_helper_if(bool is_long, const std::function<void()>& work);
  // Ends a wait for the broker, and cancels work that the helper thread has yet to begin.
  void interrupt();
  // Whether the client has hung up, so that long work can stop. Always false before the call's first pause.
  [[nodiscard]] bool has_caller_left() const;

  Node& node;
  const Peer& peer;
  const Request request;
  std::string body;
  Target target;
  std::shared_ptr<User> user;
  std::optional<Grant> grant;  // Set if the user is known by a token, and so may do only what that says.
  Response response;
  bool uses_broker = true;  // False if a cluster's node answers by itself. The call then never resumes or pauses.
  bool awaits_leadership = false;  // Whether each part of the answer waits for await_leadership().
  bool changes_nothing = false;    // Set for a POST that only reads, so that it is answered even if the disk fails.
  bool shows_values = false;       // Whether the answer has cached values, which a failover must not take back.

 private:
  class Wait;

  static constexpr std::size_t part_bytes = 64U << 10U;

  [[nodiscard]] Task await_jobs(JobRange range, const char* awaited);
  [[nodiscard]] VirtualHost& host_named(const std::string& name) const;
  [[nodiscard]] json::value& document_of_body();
  [[nodiscard]] std::vector<std::string> hosts_where(bool sees_all) const;

  Sender send_;
  std::function<ReleasedSocket()> release_;
  log::Actor actor_;
  std::optional<EventSink::ActorScope> acting_;
  std::optional<Operation> operation_;
  Wait* waiting_ = nullptr;
  std::atomic<bool> is_interrupted_ = false;  // The helper thread reads it too.
  std::optional<json::value> document_;
  std::chrono::steady_clock::time_point turn_end_;
  std::chrono::steady_clock::duration busy_time_{};
  std::optional<JobNumber> jobs_before_;
  bool has_paused_ = false;
  bool has_released_socket_ = false;
};

}  // namespace leveret::http
