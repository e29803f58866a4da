#include "tools/leveretctl/commands/commands.h"

namespace leveret::ctl {

void add_tenant_commands(CLI::App&, Context&) {}

}  // namespace leveret::ctl
