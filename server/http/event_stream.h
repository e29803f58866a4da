#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/clients/served_connection.h"
#include "server/http/node.h"

namespace leveret::http {

inline constexpr std::string_view event_stream_type = "text/event-stream";
// This tells a browser how many milliseconds to wait before it connects again.
inline constexpr std::string_view event_stream_start = "retry: 1000\n";

// Checks that the user may follow the patterns.
[[nodiscard]] protocol::MaybeError authorize_feed(const HostAccess& access, const std::string& cache_name,
                                                  std::span<const std::string> patterns);

// One reader of a cache's changes as server-sent events; see docs/events.md. It is a consumer of a conflating queue of
// its own, so a slow reader costs no more than its keys.
class EventStream final : public ServedConnection, private RightsWatcher, private BindingWaiter {
 public:
  struct Request {
    std::shared_ptr<const User> user;
    std::string host;
    std::string cache;
    std::vector<std::string> patterns;  // Never empty. With more than one, events have no id to resume from.
    std::optional<std::uint64_t> since;
    Milliseconds interval{};  // Once the reader is up to date, it is sent nothing for this long.
    EventForm form{};
    TimePoint expires_at = never;
    const char* mechanism;
  };

  // Requires a running broker, and that authorize_feed() has just passed the request.
  EventStream(Node& node, Peer peer, Request request);
  ~EventStream() override;

  // Takes the connection and the queue that the stream needs, if the limits allow. These two require an open Operation.
  [[nodiscard]] protocol::MaybeError open();
  // Must directly follow an open() that has succeeded. `header` is the start of the HTTP response.
  void start(Transport& transport, std::string_view header);

  [[nodiscard]] const Client& client() const override { return client_; }
  [[nodiscard]] ConnectionDetails details() const override { return {.protocol = "SSE"}; }
  void shut_down(std::string_view reason) override;

  [[nodiscard]] State state() const override { return state_; }
  [[nodiscard]] bool is_blocked() const override { return false; }
  void receive(std::string_view bytes) override { count_received(bytes.size()); }
  void resume() override;

  [[nodiscard]] bool has_output() const override { return !output_.empty() || shared_ != nullptr; }
  [[nodiscard]] std::string_view output() override;
  void sent(std::size_t count) override;

 private:
  class Reader;

  void bind(Exchange& cache, Queue& queue, const std::string& pattern);
  void write(std::string_view text);
  // Returns false if the message is no event, or the stream is ending.
  bool write_event(const MessagePtr& message, bool is_last_in_queue);
  void on_rights_changed() override;
  void on_binding_done() override { transport_->wake(); }
  void end_soon(std::string reason);
  [[nodiscard]] bool is_too_far_behind() const;
  // Never puts the timer off.
  void arm_timer(std::chrono::seconds wait);
  void on_timer();
  void on_rest_end();

  Node& node_;
  Client client_;
  Request request_;
  Transport* transport_ = nullptr;
  std::unique_ptr<Reader> reader_;  // Null unless the stream is in the registry.
  protocol::Buffer output_;
  std::shared_ptr<const SharedEvent> shared_;  // If set, it follows `output_`, and nothing may be written.
  std::size_t shared_sent_ = 0;
  std::string end_reason_;
  CallbackTimer timer_{[this] { on_timer(); }};
  CallbackTimer rest_{[this] { on_rest_end(); }};  // Armed during the interval.
  TimePoint sent_at_;                              // When the socket last took some output, or there began to be any.
  std::uint64_t newest_revision_ = 0;
  std::uint64_t event_id_ = 0;  // The reader has been sent every change up to this revision.
  std::size_t snapshots_ended_ = 0;
  bool has_snapshot_ended_ = false;
  State state_ = State::running;
};

}  // namespace leveret::http
