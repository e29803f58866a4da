#include <CLI/CLI.hpp>
#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <csignal>
#include <fmt/core.h>

#include "bench/perf/payload.h"
#include "bench/perf/report.h"
#include "bench/perf/rounds.h"
#include "bench/perf/traffic.h"
#include "bench/scaling/scaling.h"
#include "bench/scenarios/scenario.h"
#include "common/descriptor_limit.h"
#include "common/version.h"

namespace leveret::perf {
namespace {

std::atomic<bool> interrupted_by_signal = false;

// The first signal ends the publishing, and a second ends the program.
void catch_first_stop_signal() {
  for (const int signal : {SIGINT, SIGTERM}) {
    std::signal(signal, [](int received) {
      interrupted_by_signal = true;
      std::signal(received, SIG_DFL);
    });
  }
}

void add_mqtt_options(CLI::App& app, Workload& load) {
  app.add_option("--keys", load.keys, "Topics")->check(CLI::Range(1, 99'999'999));
  app.add_option("--size", load.body_bytes, "Payload bytes")->check(CLI::Range(Stamp::size, std::size_t{1} << 27U));
  app.add_option("--unconfirmed", load.unconfirmed, "Most messages of each publisher that await a PUBACK")
      ->check(CLI::Range(1, 65'535));
  if (load.counts_confirms()) return;
  app.add_option("--qos", load.qos, "Of the messages and of the subscription")->check(CLI::Range(0, 1));
  app.add_option("--in-flight", load.in_flight, "Most messages published and not delivered; 0 for no limit")
      ->check(CLI::NonNegativeNumber);
}

void add_load_options(CLI::App& app, Workload& load) {
  app.option_defaults()->always_capture_default();
  app.add_option("--seconds", load.seconds, load.rereads_stream() ? "How long to read" : "How long to publish")
      ->check(CLI::Range(0.001, 1e6));
  app.add_option("--messages", load.messages, "Publish this many, however long it takes")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--publishers", load.publishers, "Connections that publish")->check(CLI::Range(1, 10'000));
  if (load.is_mqtt) return add_mqtt_options(app, load);
  if (load.history > 0)
    app.add_option("--history", load.history, "Changes that each key keeps")->check(CLI::Range(1, 1000));
  if (load.is_cache())
    app.add_option("--conflating", load.conflating, "Conflating queues, each with a slow consumer")
        ->check(CLI::Range(0, 10'000));
  app.add_option("--keys", load.keys, "Routing keys")->check(CLI::Range(1, 99'999'999));
  app.add_option("--size", load.body_bytes, "Body bytes")->check(CLI::Range(Stamp::size, std::size_t{1} << 30U));
  app.add_option("--unconfirmed", load.unconfirmed, "Confirm window of each publisher; 0 for no confirms")
      ->check(CLI::Range(0, 10'000'000));
  app.add_flag("--persistent,!--transient", load.persistent, "Delivery mode");
  if (load.is_stream()) {
    app.add_option("--prefetch", load.prefetch, "The reader's prefetch count")->check(CLI::Range(1, 65'535));
    return;
  }
  app.add_option("--queues,--live", load.queues, "Queues, each with a consumer that gets every message")
      ->check(CLI::Range(0, 10'000));
  app.add_option("--in-flight", load.in_flight, "Most messages published and not delivered; 0 for no limit")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--prefetch", load.prefetch, "Consumers' prefetch count; 0 for auto-ack");
  app.add_flag("--ack-each", load.acknowledges_each, "With a prefetch count, acknowledge each message by itself");
  app.add_option("--delay", load.delay_ms, "Milliseconds in a TTL queue on the way; 0 for none");
  app.add_flag("--quorum", load.quorum, "Declare the queues as quorum queues");
}

CLI::App& add_backlog_command(CLI::App& app, const char* name, const char* description, Batch& backlog) {
  CLI::App& command = *app.add_subcommand(name, description)->group("A backlog that outlasts the run, on Leveret");
  command.option_defaults()->always_capture_default();
  command.add_option("queue", backlog.queue, "The queue's name")->required();
  command.add_option("--messages", backlog.count, "How many")->check(CLI::Range(1, 1'000'000'000));
  command.add_option("--size", backlog.body_bytes, "Body bytes")->check(CLI::Range(Stamp::size, std::size_t{1} << 30U));
  return command;
}

void fill_queue(const Address& address, const Batch& backlog) {
  Link link(address);
  declare_queue(link, backlog.queue);
  link.close();
  publish_batch(address, backlog);
}

void drain_queue(const Address& address, const Batch& backlog) {
  Link link(address);
  const std::uint64_t queued = message_count(link, backlog.queue);
  link.close();
  if (queued != backlog.count)
    throw std::runtime_error(fmt::format("{} holds {} messages, not {}", backlog.queue, queued, backlog.count));
  consume_in_order(address, backlog);
}

CLI::App& add_scenario_command(CLI::App& app, const char* name, const char* description) {
  CLI::App& command = *app.add_subcommand(name, description)->group("Scenarios, each on a Leveret of its own");
  command.option_defaults()->always_capture_default();
  return command;
}

CLI::App& add_scaling(CLI::App& app, scaling::Options& options) {
  CLI::App& command = add_scenario_command(app, "scaling", "Runs each operation at one size and at ten times that");
  command.add_option("operations", options.names, "Operations to run, in which * is a wildcard; all by default");
  command.add_option("--factor", options.factor, "Multiplies every size")->check(CLI::Range(1e-6, 100.0));
  command.add_option("--limit", options.limit_seconds, "Seconds of the broker's processor time that an act may take")
      ->check(CLI::Range(1e-6, 3600.0));
  command.add_option("--rest", options.rest_seconds, "Seconds to wait before memory at rest is read")
      ->check(CLI::Range(0.0, 60.0));
  command.footer(scaling::describe_operations);
  return command;
}

void add_scenario(CLI::App& app, Scenario& scenario) {
  CLI::App& command = add_scenario_command(app, scenario.name, scenario.description);
  if (scenario.scale.count > 0)
    command.add_option("--count", scenario.scale.count)->check(CLI::Range(2, 1'000'000'000));
  if (scenario.scale.seconds > 0) command.add_option("--seconds", scenario.scale.seconds)->check(CLI::Range(0.0, 1e6));
}

void run_scenario(const Scenario& scenario, const std::string& program, bool json) {
  OwnBroker broker(program, scenario.needs_mqtt);
  boost::json::object report{{"scenario", scenario.name}};
  for (const auto& [name, value] : scenario.run(broker, scenario.scale)) {
    report[name] = value;
    if (!json) fmt::print("{} {} {:.2f}\n", scenario.name, name, value);
  }
  if (json) fmt::print("{}\n", serialize(report));
}

int run_from_arguments(int argc, char** argv) {
  CLI::App app("Load for any AMQP 0-9-1 or MQTT broker. Fails if a message or last value is lost or wrong.",
               "leveret-perf");
  std::string uri = "amqp://guest:guest@127.0.0.1:5672";
  std::chrono::seconds::rep patience = Address().patience.count();
  bool json = false;
  bool sweeps = false;
  pid_t broker_process = 0;
  std::string program = std::filesystem::read_symlink("/proc/self/exe").replace_filename("leveret");
  app.set_version_flag("--version", fmt::format("leveret-perf {}", version));
  app.add_option("--uri", uri, "The broker, for a workload; mqtt://, with the port 1883, for an MQTT one")
      ->capture_default_str();
  app.add_option("--patience", patience, "Seconds without progress after which a workload fails")
      ->capture_default_str()
      ->check(CLI::Range(1, 86'400));
  app.add_option("--program", program, "The broker to start, for a scenario")->capture_default_str();
  app.add_option("--pid", broker_process, "The broker's process, to measure its processor time")
      ->check(CLI::PositiveNumber);
  app.add_flag("--json", json, "Print the result as JSON");
  app.add_flag("--sweep", sweeps, "Run a workload with 1 to 1,000 publishers and 1 to a million keys, into a table");
  app.require_subcommand(1)->fallthrough();
  std::vector<Workload> choices = workloads;
  for (Workload& each : choices)
    add_load_options(*app.add_subcommand(each.name, each.description)->group("Workloads"), each);
  const std::vector<Rounds> rounds = round_loads();
  Workload round_load{.publishers = 0, .persistent = true};
  for (const Rounds& each : rounds) {
    CLI::App& command = *app.add_subcommand(each.name, each.description)->group("One thing at a time");
    command.add_option("--seconds", round_load.seconds, "How long")->check(CLI::Range(0.001, 1e6));
    command.add_flag("--durable,!--transient", round_load.persistent, "Whether a queue is durable, or exclusive");
  }
  Batch backlog{.count = 1'000'000};
  const CLI::App& fill = add_backlog_command(app, "fill", "Leaves persistent messages in a durable queue", backlog);
  const CLI::App& drain = add_backlog_command(app, "drain", "Consumes what fill left, whole and in order", backlog);
  std::vector<Scenario> scenarios = memory_scenarios();
  std::ranges::copy(idle_client_scenarios(), std::back_inserter(scenarios));
  std::ranges::copy(fairness_scenarios(), std::back_inserter(scenarios));
  std::ranges::copy(isolation_scenarios(), std::back_inserter(scenarios));
  std::ranges::copy(replay_scenarios(), std::back_inserter(scenarios));
  for (Scenario& scenario : scenarios) add_scenario(app, scenario);
  scaling::Options scaling_options;
  const CLI::App& scaling_command = add_scaling(app, scaling_options);
  CLI11_PARSE(app, argc, argv);

  raise_descriptor_limit();
  std::signal(SIGPIPE, SIG_IGN);
  const std::string chosen = app.get_subcommands().front()->get_name();
  const auto scenario = std::ranges::find(scenarios, chosen, &Scenario::name);
  if ((scaling_command.parsed() || scenario != scenarios.end()) && app.count("--uri") > 0)
    throw std::runtime_error("a scenario starts its own broker, and takes no --uri");
  if (scaling_command.parsed()) return scaling::run(program, scaling_options, json);
  if (scenario != scenarios.end()) {
    run_scenario(*scenario, program, json);
    return EXIT_SUCCESS;
  }
  const auto choice = std::ranges::find(choices, chosen, &Workload::name);
  const bool is_mqtt = choice != choices.end() && choice->is_mqtt;
  if (is_mqtt && app.count("--uri") == 0) uri = "mqtt://127.0.0.1";
  Address address = Address::parse(uri, is_mqtt ? "mqtt" : "amqp");
  address.patience = std::chrono::seconds(patience);
  if (fill.parsed() || drain.parsed()) {
    (fill.parsed() ? fill_queue : drain_queue)(address, backlog);
    return EXIT_SUCCESS;
  }
  if (const auto load = std::ranges::find(rounds, chosen, &Rounds::name); load != rounds.end()) {
    round_load.name = chosen;
    round_load.broker_process = broker_process;
    (json ? print_json : print_text)(round_load, load->run(address, round_load));
    return EXIT_SUCCESS;
  }
  Workload& workload = *choice;
  workload.broker_process = broker_process;
  if (workload.counts_confirms() && workload.unconfirmed == 0) {
    throw std::runtime_error("this load counts confirms, so --unconfirmed cannot be 0");
  }
  catch_first_stop_signal();
  if (sweeps) {
    sweep(address, workload, json, interrupted_by_signal);
  } else {
    (json ? print_json : print_text)(workload, run(address, workload, interrupted_by_signal));
  }
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace leveret::perf

int main(int argc, char** argv) {
  try {
    return leveret::perf::run_from_arguments(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "leveret-perf: %s\n", error.what());
    return EXIT_FAILURE;
  }
}
