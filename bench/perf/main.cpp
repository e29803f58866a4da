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

constexpr const char* usual_uri = "amqp://guest:guest@127.0.0.1:5672";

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

void add_size_option(CLI::App& app, std::size_t& body_bytes) {
  app.add_option("--size", body_bytes, "Body bytes")->check(CLI::Range(Stamp::size, std::size_t{1} << 30U));
}

void add_in_flight_option(CLI::App& app, Workload& load) {
  app.add_option("--in-flight", load.in_flight, "Most messages published and not delivered; 0 for no limit")
      ->check(CLI::NonNegativeNumber);
}

void add_mqtt_options(CLI::App& app, Workload& load) {
  app.add_option("--keys", load.keys, "Topics")->check(CLI::Range(1, 99'999'999));
  app.add_option("--size", load.body_bytes, "Payload bytes")->check(CLI::Range(Stamp::size, std::size_t{1} << 27U));
  app.add_option("--unconfirmed", load.unconfirmed, "Most messages of each publisher that await a PUBACK")
      ->check(CLI::Range(1, 65'535));
  if (load.counts_confirms()) return;
  app.add_option("--qos", load.qos, "Of the messages and of the subscription")->check(CLI::Range(0, 1));
  add_in_flight_option(app, load);
}

void add_load_options(CLI::App& app, Workload& load) {
  app.option_defaults()->always_capture_default();
  app.add_option("--seconds", load.seconds, load.rereads_stream() ? "How long to read" : "How long to publish")
      ->check(CLI::Range(0.001, 1e6));
  app.add_option("--messages", load.messages, "Publish this many, however long it takes")
      ->check(CLI::NonNegativeNumber);
  if (load.is_bare) {
    add_size_option(app, load.body_bytes);
    return add_in_flight_option(app, load);
  }
  app.add_option("--publishers", load.publishers, "Connections that publish")->check(CLI::Range(1, 10'000));
  if (load.is_mqtt) return add_mqtt_options(app, load);
  if (load.history > 0)
    app.add_option("--history", load.history, "Changes that each key keeps")->check(CLI::Range(1, 1000));
  if (load.is_cache() && load.groups == 0)
    app.add_option("--conflating", load.conflating, "Conflating queues, each with a slow consumer")
        ->check(CLI::Range(0, 10'000));
  app.add_option("--keys", load.keys, "Routing keys")->check(CLI::Range(1, 99'999'999));
  add_size_option(app, load.body_bytes);
  app.add_option("--unconfirmed", load.unconfirmed, "Confirm window of each publisher; 0 for no confirms")
      ->check(CLI::Range(0, 10'000'000));
  app.add_flag("--persistent,!--transient", load.persistent, "Delivery mode");
  if (load.is_stream()) {
    app.add_option("--prefetch", load.prefetch, "The reader's prefetch count")->check(CLI::Range(1, 65'535));
    return;
  }
  add_in_flight_option(app, load);
  app.add_option("--prefetch", load.prefetch, "Consumers' prefetch count; 0 for auto-ack");
  app.add_flag("--ack-each", load.acknowledges_each, "With a prefetch count, acknowledge each message by itself");
  if (load.groups > 0) {
    app.add_option("--groups", load.groups, "Groups of keys")->check(CLI::Range(1, 10'000));
    app.add_option("--subscribers", load.queues, "Connections, each following one group")->check(CLI::Range(1, 10'000));
    return;
  }
  app.add_option("--queues,--live", load.queues, "Queues, each with a consumer that gets every message")
      ->check(CLI::Range(0, 10'000));
  app.add_option("--delay", load.delay_ms, "Milliseconds in a TTL queue on the way; 0 for none");
  app.add_flag("--quorum", load.quorum, "Declare the queues as quorum queues");
}

void add_rounds(CLI::App& app, Rounds& rounds) {
  Workload& load = rounds.workload;
  CLI::App& command = *app.add_subcommand(load.name, load.description)->group("One thing at a time");
  command.option_defaults()->always_capture_default();
  command.add_option("--seconds", load.seconds, "How long")->check(CLI::Range(0.001, 1e6));
  if (rounds.uses_queues) {
    command.add_flag("--durable,!--transient", load.persistent, "Whether a queue is durable, or exclusive");
    command.add_option("--connections", load.connections, "How many work at once")->check(CLI::Range(1, 10'000));
  }
  if (load.unconfirmed > 0) {
    command.add_option("--unconfirmed", load.unconfirmed, "Messages for each sync")->check(CLI::Range(1, 100'000));
    command.add_option("--size", load.body_bytes, "Body bytes")->check(CLI::Range(1, 1 << 20));
  }
}

CLI::App& add_backlog_command(CLI::App& app, const char* name, const char* description, Batch& backlog) {
  CLI::App& command = *app.add_subcommand(name, description)->group("A backlog that outlasts the run, on Leveret");
  command.option_defaults()->always_capture_default();
  command.add_option("queue", backlog.queue, "The queue's name")->required();
  command.add_option("--messages", backlog.count, "How many")->check(CLI::Range(1, 1'000'000'000));
  add_size_option(command, backlog.body_bytes);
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

void run_scenario(const Scenario& scenario, const BrokerCommand& command, bool json) {
  OwnBroker broker(command, scenario.needs_mqtt);
  boost::json::object report{{"scenario", scenario.name}};
  for (const auto& [name, value] : scenario.run(broker, scenario.scale)) {
    report[name] = value;
    if (!json) fmt::print("{} {} {:.2f}\n", scenario.name, name, value);
  }
  if (json) fmt::print("{}\n", serialize(report));
}

// A command that is not a workload needs AMQP.
Address address_for(const std::string& command, const Workload* workload, const std::optional<std::string>& uri) {
  const bool is_mqtt = workload != nullptr && workload->is_mqtt;
  Address address = Address::parse(uri.value_or(is_mqtt ? "mqtt://127.0.0.1" : usual_uri));
  if (is_mqtt && address.protocol != Protocol::mqtt) throw std::runtime_error(command + " needs an MQTT broker");
  if (workload == nullptr && address.protocol != Protocol::amqp)
    throw std::runtime_error(command + " needs an AMQP broker");
  return address;
}

void run_workload(const Address& address, Workload workload, bool sweeps, bool json) {
  // At QoS 0 there are no PUBACKs to wait for.
  if (workload.is_mqtt && !workload.counts_confirms() && workload.qos == 0) workload.unconfirmed = 0;
  catch_first_stop_signal();
  if (sweeps) return sweep(address, workload, json, interrupted_by_signal);
  (json ? print_json : print_text)(workload, run(address, workload, interrupted_by_signal));
}

int run_from_arguments(int argc, char** argv) {
  CLI::App app("Load for any AMQP 0-9-1 or MQTT broker, Valkey or NATS. Fails if a message is lost or wrong.",
               "leveret-perf");
  std::string uri = usual_uri;
  std::chrono::seconds::rep patience = Address().patience.count();
  bool json = false;
  bool sweeps = false;
  pid_t broker_process = 0;
  std::string program = std::filesystem::read_symlink("/proc/self/exe").replace_filename("leveret");
  std::vector<std::string> broker_options;
  app.set_version_flag("--version", fmt::format("leveret-perf {}", version));
  app.add_option("--uri", uri, "The broker, for a workload: amqp[s]://, mqtt[s]://, valkey://, redis:// or nats://")
      ->capture_default_str();
  app.add_option("--patience", patience, "Seconds without progress after which a workload fails")
      ->capture_default_str()
      ->check(CLI::Range(1, 86'400));
  app.add_option("--program", program, "The broker to start, for a scenario")->capture_default_str();
  app.add_option("--broker-option", broker_options, "An argument for that broker, as in --broker-option=--io-threads=2")
      ->allow_extra_args(false);
  app.add_option("--pid", broker_process, "The broker's process, to measure its processor time")
      ->check(CLI::PositiveNumber);
  app.add_flag("--json", json, "Print the result as JSON");
  app.add_flag("--sweep", sweeps, "Run a workload with 1 to 1,000 publishers and 1 to a million keys, into a table");
  app.require_subcommand(1)->fallthrough();
  std::vector<Workload> choices = workloads;
  for (Workload& each : choices)
    add_load_options(*app.add_subcommand(each.name, each.description)->group("Workloads"), each);
  std::vector<Rounds> rounds = round_loads();
  for (Rounds& each : rounds) add_rounds(app, each);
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
  if (scaling_command.parsed()) return scaling::run({program, broker_options}, scaling_options, json);
  if (scenario != scenarios.end()) {
    run_scenario(*scenario, {program, broker_options}, json);
    return EXIT_SUCCESS;
  }
  const auto choice = std::ranges::find(choices, chosen, &Workload::name);
  const Workload* workload = choice == choices.end() ? nullptr : &*choice;
  Address address = address_for(chosen, workload, app.count("--uri") > 0 ? std::optional(uri) : std::nullopt);
  address.patience = std::chrono::seconds(patience);
  if (fill.parsed() || drain.parsed()) {
    (fill.parsed() ? fill_queue : drain_queue)(address, backlog);
    return EXIT_SUCCESS;
  }
  for (Rounds& each : rounds) {
    if (each.workload.name != chosen) continue;
    each.workload.broker_process = broker_process;
    (json ? print_json : print_text)(each.workload, each.run(address, each.workload));
    return EXIT_SUCCESS;
  }
  choice->broker_process = broker_process;
  run_workload(address, *choice, sweeps, json);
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
