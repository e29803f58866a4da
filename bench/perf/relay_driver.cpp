#include <csignal>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/perf/driver.h"
#include "bench/perf/system_call.h"

namespace leveret::perf {
namespace {

// Copies from the second connection that it accepts to the first. It waits as a broker does, by epoll.
void copy_until_closed(int listener, std::span<char> room) {
  const int to = ::accept(listener, nullptr, nullptr);
  const int from = ::accept(listener, nullptr, nullptr);
  const int on = 1;
  ::setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  const int events = ::epoll_create1(0);
  epoll_event event{.events = EPOLLIN};
  ::epoll_ctl(events, EPOLL_CTL_ADD, from, &event);
  for (ssize_t count = 1; count > 0;) {
    ::epoll_wait(events, &event, 1, -1);
    count = ::read(from, room.data(), room.size());
    if (count > 0) count = ::write(to, room.data(), static_cast<std::size_t>(count));
  }
}

// A connection whose bytes are bodies, with no framing.
class BareLink : public Transport {
 public:
  using Transport::Transport;

  void take_events(auto& listener) {
    listener.on_bytes(unread());
    take(unread().size());
    release_input();
  }
  static void close() {}
};

struct RelayPublisher final : ClientOf<RelayPublisher, BareLink> {
  using ClientOf::ClientOf;

  static void on_bytes(std::string_view) {}
};

class RelaySubscriber final : public ClientOf<RelaySubscriber, BareLink> {
 public:
  RelaySubscriber(const Address& address, std::size_t body_size, Subscriber& subscriber)
      : ClientOf(address), body_size_(body_size), subscriber_(subscriber) {}

  void on_bytes(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::string_view part = bytes.substr(0, body_size_ - subscriber_.body_offset());
      subscriber_.take_part(part, body_size_, read_time());
      bytes.remove_prefix(part.size());
    }
  }

 private:
  std::size_t body_size_;
  Subscriber& subscriber_;
};

class RelayDriver final : public Driver {
 public:
  explicit RelayDriver(const RunContext& run) : run_(run) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* general = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    const int listener = checked(::socket(AF_INET, SOCK_STREAM, 0));
    checked(::bind(listener, general, size));
    checked(::listen(listener, 2));
    checked(::getsockname(listener, general, &size));
    address_ = {.host = "127.0.0.1", .port = std::to_string(ntohs(address.sin_port))};

    process_ = checked(::fork());
    if (process_ == 0) {
      ::prctl(PR_SET_PDEATHSIG, SIGKILL);
      // A signal from the terminal ends the publishing, and what is in flight must still come.
      std::signal(SIGINT, SIG_IGN);
      std::vector<char> room(1U << 20U);
      copy_until_closed(listener, room);
      std::_Exit(EXIT_SUCCESS);
    }
    ::close(listener);
  }
  ~RelayDriver() override {
    ::kill(process_, SIGKILL);
    ::waitpid(process_, nullptr, 0);
  }

  [[nodiscard]] std::string broker_name() const override { return "a bare relay"; }
  [[nodiscard]] pid_t broker_process(pid_t) const override { return process_; }
  [[nodiscard]] const KeyNames& key_names() const override { return names_; }
  [[nodiscard]] MessageTemplate message(const Publisher&) const override {
    return {names_, run_.payload,
            [](protocol::Buffer& out, std::string_view, std::string_view body) { out.append(body); }};
  }

  [[nodiscard]] std::unique_ptr<Client> connect(Publisher&) override {
    return std::make_unique<RelayPublisher>(address_);
  }
  [[nodiscard]] std::unique_ptr<Client> connect(Subscriber& subscriber) override {
    return std::make_unique<RelaySubscriber>(address_, run_.workload.body_bytes, subscriber);
  }
  void finish(Result&, const std::atomic<bool>&) override {}

 private:
  RunContext run_;
  KeyNames names_;
  Address address_;
  pid_t process_ = 0;
};

}  // namespace

std::unique_ptr<Driver> make_relay_driver(const RunContext& run) { return std::make_unique<RelayDriver>(run); }

}  // namespace leveret::perf
