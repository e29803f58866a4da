#include <cstdlib>
#include <exception>
#include <fmt/core.h>

#include "server/base/log.h"
#include "server/config/options.h"
#include "server/maintenance/check_config.h"
#include "server/maintenance/repair.h"
#include "server/net/run_server.h"

int main(int argc, char** argv) {
  try {
    const auto parsed = leveret::parse_options(argc, argv);
    if (const auto* answer = std::get_if<leveret::TextToPrint>(&parsed)) {
      fmt::print("{}", answer->text);
      return EXIT_SUCCESS;
    }

    const auto& options = std::get<leveret::Options>(parsed);
    leveret::log::configure(options.log_format, options.log_level);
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
