#include "tools/leveretctl/commands/commands.h"

namespace leveret::ctl {

void add_trace_command(CLI::App&, Context&) {}

}  // namespace leveret::ctl
