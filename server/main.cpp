#include <fmt/core.h>

#include <cstdlib>
#include <exception>

#include "server/broker/log.h"
#include "server/net/server.h"
#include "server/options.h"

int main(int argc, char** argv) {
  try {
    const auto parsed = leveret::parse_options(argc, argv);
    if (const auto* answer = std::get_if<leveret::TextToPrint>(&parsed)) {
      fmt::print("{}", answer->text);
      return EXIT_SUCCESS;
    }

    leveret::run_server(std::get<leveret::Options>(parsed));
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    leveret::log::error("{}", error.what());
    return EXIT_FAILURE;
  }
}
