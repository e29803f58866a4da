#include <csignal>
#include <future>

#include "tools/leveretctl/commands/commands.h"
#include "tools/leveretctl/commands/worker_options.h"
#include "tools/leveretctl/worker/worker.h"

namespace leveret::ctl {
namespace {

struct WorkOptions {
  WorkerOptions worker;
  std::string config_file;
};

// A worker that fails stops the others, so that whatever runs the program sees it fail.
void work(Context& context, const WorkOptions& options) {
  if (options.config_file.empty()) check_worker(options.worker);
  std::vector<WorkerOptions> workers =
      options.config_file.empty() ? std::vector{options.worker} : read_workers(options.config_file);
  for (WorkerOptions& worker : workers) worker.prints_json = context.wants_json;
  const Address address = context.amqp_address();
  catch_stop_signals();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  std::vector<std::future<void>> running;
  running.reserve(workers.size());
  for (const WorkerOptions& worker : workers) {
    running.push_back(std::async(std::launch::async, [&address, &worker] {
      try {
        Worker(address, worker).run();
      } catch (const std::exception& error) {
        request_stop();
        throw std::runtime_error(worker.name.empty() ? error.what() : fmt::format("{}: {}", worker.name, error.what()));
      }
    }));
  }
  for (std::future<void>& worker : running) worker.get();
}

}  // namespace

void add_work_command(CLI::App& app, Context& context) {
  auto [command, options] =
      add_command(app, "work", "Hand each message of a queue to a command, a URL or standard output", context, work);
  command.add_option("QUEUE", options.worker.queue, "")->type_name("");
  command
      .add_option("COMMAND", options.worker.command,
                  "After --. It gets the body on standard input, or in place of an argument {}")
      ->type_name("");
  add_parsed(command, "--name", options.worker.name, parse_worker_name,
             "The name by which 'leveretctl workers' shows and tunes it")
      ->type_name("NAME");
  add_worker_options(command, options.worker);
  const std::vector<CLI::Option*> others = command.get_options();
  CLI::Option* config =
      command.add_option("--config", options.config_file, "Run the workers that a file describes")->type_name("FILE");
  for (CLI::Option* other : others) {
    if (other != command.get_help_ptr()) config->excludes(other);
  }
}

}  // namespace leveret::ctl
