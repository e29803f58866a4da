#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <cctype>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fmt/format.h>
#include <future>
#include <map>
#include <memory>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <system_error>
#include <unistd.h>

#include "tools/leveretctl/worker/error_output.h"
#include "tools/leveretctl/worker/job.h"

namespace leveret::ctl {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

// A command has this long between SIGTERM and SIGKILL.
constexpr std::chrono::seconds grace_time{2};

std::string variable_name(std::string_view header) {
  std::string name = "LEVERET_HEADER_";
  for (const char letter : header)
    name += std::isalnum(static_cast<unsigned char>(letter)) != 0 ? static_cast<char>(std::toupper(letter)) : '_';
  return name;
}

// A message sets only variables that start with LEVERET_, and none that leveretctl itself reads.
std::vector<std::string> environment_for(const Job& job, const std::string& queue) {
  std::map<std::string, std::string> own{{"LEVERET_QUEUE", queue}};
  own["LEVERET_ATTEMPT"] = std::to_string(std::ranges::max(job.attempts, {}, &Attempt::number).number);
  if (job.is_batch) {
    own["LEVERET_BATCH_SIZE"] = std::to_string(job.attempts.size());
  } else {
    const Delivery& delivery = job.attempts.front().delivery;
    const json::object headers =
        delivery.property("headers").is_object() ? delivery.property("headers").get_object() : json::object();
    own.insert({{"LEVERET_EXCHANGE", delivery.exchange},
                {"LEVERET_ROUTING_KEY", delivery.routing_key},
                {"LEVERET_HEADERS", serialize(headers)},
                {"LEVERET_CONTENT_TYPE", plain_text(delivery.property("content_type"))},
                {"LEVERET_MESSAGE_ID", plain_text(delivery.property("message_id"))}});
    for (const auto& header : headers) own.emplace(variable_name(header.key()), plain_text(header.value()));
  }
  std::vector<std::string> entries;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const std::string name(*inherited, std::strcspn(*inherited, "="));
    if (!own.contains(name) && !name.starts_with(variable_name(""))) entries.emplace_back(*inherited);
  }
  for (const auto& [name, value] : own) {
    if (value.size() <= longest_argument) entries.push_back(fmt::format("{}={}", name, value));
  }
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

// The input is a file and not a pipe, so that nothing waits for a command that does not read.
File input_file(std::string_view content) {
  File file(::fdopen(::memfd_create("job", MFD_CLOEXEC), "w+"), std::fclose);
  const bool is_written = file && std::fwrite(content.data(), 1, content.size(), file.get()) == content.size() &&
                          std::fseek(file.get(), 0, SEEK_SET) == 0;
  if (!is_written) throw std::system_error(errno, std::generic_category(), "cannot make a job's input");
  return file;
}

// The child leads a new process group, and has only the three standard descriptors. Returns zero, or an error number.
int spawn(pid_t& child, std::vector<std::string> arguments, std::vector<std::string> environment, const File& input,
          const ErrorPipe& errors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ::fileno(input.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.write_end(), STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  sigset_t ignored_here;
  sigemptyset(&ignored_here);
  sigaddset(&ignored_here, SIGPIPE);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &ignored_here);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  const int error = ::posix_spawnp(&child, arguments.front().c_str(), &actions, &attributes,
                                   pointers_to(arguments).data(), pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

// The child is not reaped here, so its number cannot have passed to another group by the time that it is signalled.
bool ends_within(pid_t child, std::chrono::milliseconds timeout) {
  const std::future<void> ended = std::async(std::launch::async, [child] {
    siginfo_t status{};
    ::waitid(P_PID, static_cast<id_t>(child), &status, WEXITED | WNOWAIT);
  });
  if (ended.wait_for(timeout) == std::future_status::ready) return true;
  ::killpg(child, SIGTERM);
  ended.wait_for(grace_time);
  ::killpg(child, SIGKILL);
  return false;
}

Outcome await_command(pid_t child, const WorkerOptions& options) {
  using enum Outcome::Verdict;
  const bool is_late = options.timeout && !ends_within(child, *options.timeout);
  int status = 0;
  if (::waitpid(child, &status, 0) < 0)
    throw std::system_error(errno, std::generic_category(), "cannot wait for the command");
  if (is_late) return {retried, "it timed out"};
  if (WIFSIGNALED(status)) return {retried, fmt::format("it was ended by signal {}", WTERMSIG(status))};
  const int code = WEXITSTATUS(status);
  if (code == 0) return {};
  return {std::ranges::count(options.reject_exit_codes, code) > 0 ? rejected : retried,
          fmt::format("exit status {}", code)};
}

Outcome run_command(const Job& job, const WorkerOptions& options) {
  using enum Outcome::Verdict;
  std::string input = job.input();
  std::vector<std::string> arguments = options.command;
  if (options.passes_input_as_argument()) {
    if (input.find('\0') != std::string::npos) return {rejected, "a body with a zero byte cannot be an argument"};
    std::ranges::replace(arguments, input_placeholder, std::exchange(input, {}));
  }
  pid_t child = 0;
  ErrorPipe errors;
  const int error = spawn(child, std::move(arguments), environment_for(job, options.queue), input_file(input), errors);
  if (error == 0) {
    Outcome outcome = await_command(child, options);
    outcome.error_output = errors.flush();
    return outcome;
  }
  if (error == E2BIG) return {rejected, "it is too large to be an argument"};
  std::string cause = fmt::format("cannot run {}: {}", options.command.front(), std::generic_category().message(error));
  if (error == ENOENT || error == EACCES || error == ENOEXEC) throw std::runtime_error(cause);
  return {retried, std::move(cause)};
}

}  // namespace

void require_program(const std::string& name) {
  const char* search_path = std::getenv("PATH");
  std::vector<std::string> folders{"."};
  if (name.find('/') == std::string::npos)
    boost::split(folders, std::string(search_path != nullptr ? search_path : "/bin:/usr/bin"), boost::is_any_of(":"));
  for (const std::filesystem::path folder : folders) {
    if (::access((folder / name).c_str(), X_OK) == 0 && !is_directory(folder / name)) return;
  }
  throw std::runtime_error(fmt::format("cannot run {}: there is no such program", name));
}

Handler command_handler(const WorkerOptions& options) {
  return [&options](const Job& job) { return run_command(job, options); };
}

}  // namespace leveret::ctl
