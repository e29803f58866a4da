#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

#include "tools/leveretctl/worker/settings.h"

namespace leveret::ctl {

// Reads workers' options, from the command line or from a configuration file.

// Adds the options that the command line and a configuration file both have.
void add_worker_options(CLI::App& app, WorkerOptions& options);
// Throws std::invalid_argument.
[[nodiscard]] std::string parse_worker_name(const std::string& text);
// Throws std::runtime_error if a worker could not run with these options.
void check_worker(const WorkerOptions& options);
// Returns a worker for each section of the file. Throws std::runtime_error, naming the file and the line.
[[nodiscard]] std::vector<WorkerOptions> read_workers(const std::string& path);

}  // namespace leveret::ctl
