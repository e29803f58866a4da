// The real broker on a FaultyDisk, with thresholds small enough that a short run pages, flushes and compacts.
// Each line of standard input is a command, and is logged once it is in force:
//   fail-writes, fail-syncs, skip-syncs, slow BYTES_PER_SECOND, heal, cut-power

#include <cstdlib>
#include <iostream>
#include <thread>

#include "server/base/log.h"
#include "server/net/run_server.h"
#include "tests/faults/faulty_disk.h"

namespace {

void obey_commands(const std::shared_ptr<leveret::test::FaultyDisk>& disk) {
  for (std::string command; std::cin >> command;) {
    if (command == "cut-power") disk->cut_power();
    leveret::test::FaultyDisk::Faults faults{command == "fail-writes", command == "fail-syncs",
                                             command == "skip-syncs"};
    if (command == "slow") std::cin >> faults.bytes_per_second;
    disk->set_faults(faults);
    leveret::log::info("disk command: {}", command);
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    auto options = std::get<leveret::Options>(leveret::parse_options(argc, argv));
    const char* seed = std::getenv("FAULT_SEED");
    const auto disk = std::make_shared<leveret::test::FaultyDisk>(seed != nullptr ? std::stoull(seed) : 1);
    options.database.file_system = disk;
    options.database.memtable_bytes = 256U << 10U;
    options.limits.page_slots = 32;
    options.limits.large_message_bytes = 4096;
    options.limits.journal = {.block_bytes = 1024, .dead_bytes_tolerated = 4096};
    options.limits.resident_queue_bytes = 32U << 10U;
    options.limits.resident_value_bytes = 2048;
    options.limits.write_retry_interval = leveret::Milliseconds(20);
    std::thread(obey_commands, disk).detach();
    leveret::run_server(options);
    // The thread that reads commands holds standard input, which an ordinary exit would wait for.
    std::_Exit(EXIT_SUCCESS);
  } catch (const std::exception& error) {
    leveret::log::error("{}", error.what());
    std::_Exit(EXIT_FAILURE);
  }
}
