#include "bench/scenarios/own_broker.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <fcntl.h>
#include <fmt/core.h>
#include <fstream>
#include <future>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

#include "bench/perf/payload.h"

namespace leveret::perf {
namespace {

// Returns the port that a line of the log gives for the protocol, or an empty one.
std::string port_in(std::string_view line, std::string_view protocol) {
  const std::string marker = fmt::format("for {} on 127.0.0.1:", protocol);
  const std::size_t at = line.find(marker);
  if (at == std::string_view::npos) return "";
  line.remove_prefix(at + marker.size());
  return std::string(line.substr(0, line.find_first_not_of("0123456789")));
}

// A thread that waits for a processor, or for the disk, counts as busy.
bool is_busy(const std::filesystem::directory_entry& thread) {
  std::string line;
  std::getline(std::ifstream(thread.path() / "stat"), line);
  return line.find(") R ") != std::string::npos || line.find(") D ") != std::string::npos;
}

// Passes on the broker's warnings and errors, and gives the line with its ports, or an empty one if it ends first.
void read_log(int descriptor, std::promise<std::string> ports) {
  std::FILE* log = ::fdopen(descriptor, "r");
  bool found = false;
  for (std::array<char, 4096> buffer{}; std::fgets(buffer.data(), buffer.size(), log) != nullptr;) {
    const std::string_view line = buffer.data();
    if (line.find(" info: ") == std::string_view::npos) fmt::print(stderr, "broker: {}", line);
    if (!port_in(line, "AMQP").empty() && !std::exchange(found, true)) ports.set_value(std::string(line));
  }
  if (!found) ports.set_value("");
  std::fclose(log);
}

}  // namespace

OwnBroker::~OwnBroker() { stop(SIGKILL); }

void OwnBroker::restart(int signal) {
  stop(signal);
  start();
}

void OwnBroker::start() {
  const Clock::time_point begin = Clock::now();
  std::vector<const char*> arguments{"leveret", "--data-dir", folder_.path().c_str(), "--bind", "127.0.0.1"};
  for (const char* option : {"--amqp-port", "--http-port"}) arguments.insert(arguments.end(), {option, "0"});
  if (serves_mqtt_) arguments.insert(arguments.end(), {"--mqtt-port", "0"});
  for (const std::string& option : command_.options) arguments.push_back(option.c_str());
  arguments.push_back("--log-level=info");  // The ports are read from the log.
  arguments.push_back(nullptr);
  std::array<int, 2> log{};
  process_ = ::pipe2(log.data(), O_CLOEXEC) == 0 ? ::fork() : -1;
  if (process_ < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start a broker");
  }
  if (process_ == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::dup2(log[1], STDERR_FILENO);
    ::execv(command_.program.c_str(), const_cast<char* const*>(arguments.data()));
    std::_Exit(EXIT_FAILURE);
  }
  ::close(log[1]);
  std::promise<std::string> ports;
  auto logged_ports = ports.get_future();
  log_reader_ = std::jthread(read_log, log[0], std::move(ports));
  const std::string line = logged_ports.get();
  address_ = {"127.0.0.1", port_in(line, "AMQP"), "guest", "guest", "/"};
  http_port_ = port_in(line, "HTTP");
  mqtt_port_ = port_in(line, "MQTT");
  if (address_.port.empty()) throw std::runtime_error(fmt::format("{} did not start", command_.program.string()));
  Link(address_).close();
  start_milliseconds_ = std::chrono::duration<double, std::milli>(Clock::now() - begin).count();
}

void OwnBroker::stop(int signal) {
  if (process_ <= 0) return;
  ::kill(process_, signal);
  ::waitpid(std::exchange(process_, 0), nullptr, 0);
}

double OwnBroker::status_mb(std::string_view field) const {
  std::ifstream status(fmt::format("/proc/{}/status", process_));
  double kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == field && status >> kibibytes) return kibibytes * 1024 / 1e6;
  }
  throw std::runtime_error("the broker has ended");
}

std::uint64_t OwnBroker::bytes_read() const {
  std::ifstream counts(fmt::format("/proc/{}/io", process_));
  std::uint64_t bytes = 0;
  for (std::string word; counts >> word;) {
    if (word == "rchar:" && counts >> bytes) return bytes;
  }
  throw std::runtime_error("the kernel does not say how much the broker has read");
}

void OwnBroker::reset_peak() const { std::ofstream(fmt::format("/proc/{}/clear_refs", process_)) << "5"; }

void OwnBroker::await_idle() const {
  constexpr int idle_samples_needed = 5;
  const std::string threads = fmt::format("/proc/{}/task", process_);
  for (int idle_samples = 0; idle_samples < idle_samples_needed;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    idle_samples = std::ranges::any_of(std::filesystem::directory_iterator(threads), is_busy) ? 0 : idle_samples + 1;
  }
}

double OwnBroker::disk_mb() const {
  double bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder_.path())) {
    std::error_code not_a_file_any_more;
    const std::uintmax_t size = entry.file_size(not_a_file_any_more);
    if (!not_a_file_any_more) bytes += static_cast<double>(size);
  }
  return bytes / 1e6;
}

}  // namespace leveret::perf
