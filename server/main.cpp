#include <fmt/core.h>

#include <cstdlib>
#include <exception>

#include "server/broker/log.h"
#include "server/check_config.h"
#include "server/net/server.h"
#include "server/options.h"
#include "server/repair/repair.h"

int main(int argc, char** argv) {
  try {
    const auto parsed = leveret::parse_options(argc, argv);
    if (const auto* answer = std::get_if<leveret::TextToPrint>(&parsed)) {
      fmt::print("{}", answer->text);
      return EXIT_SUCCESS;
    }

    const auto& options = std::get<leveret::Options>(parsed);
    switch (options.task) {
      case leveret::Options::Task::serve: leveret::run_server(options); break;
      case leveret::Options::Task::check_config: leveret::check_config(options); break;
      case leveret::Options::Task::repair: leveret::repair(options); break;
    }
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    leveret::log::error("{}", error.what());
    return EXIT_FAILURE;
  }
}
