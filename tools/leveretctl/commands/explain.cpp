#include "tools/leveretctl/commands/commands.h"

namespace leveret::ctl {

void add_explain_command(CLI::App&, Context&) {}

}  // namespace leveret::ctl
