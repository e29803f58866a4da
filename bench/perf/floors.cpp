#include "bench/perf/floors.h"

#include <fcntl.h>
#include <unistd.h>

#include "bench/perf/rounds.h"
#include "bench/perf/system_call.h"
#include "common/temporary_folder.h"

namespace leveret::perf {
namespace {

Result append_and_sync(Workload workload, std::size_t bytes, int syncs_a_round) {
  workload.broker_process = 0;
  const TemporaryFolder folder;
  const int file = checked(::creat((folder.path() / "log").c_str(), 0600));
  const std::string record(bytes, 'x');
  Result result = repeat(workload, "a bare file", [&] {
    for (int count = 0; count < syncs_a_round; ++count) {
      checked(::write(file, record.data(), record.size()));
      checked(::fdatasync(file));
    }
  });
  ::close(file);
  return result;
}

}  // namespace

Result sync_twice(const Address&, const Workload& workload) { return append_and_sync(workload, 100, 2); }

Result sync_each_window(const Address&, const Workload& workload) {
  Result result = append_and_sync(workload, workload.unconfirmed * (routing_key(0).size() + workload.body_bytes), 1);
  result.completed *= workload.unconfirmed;
  return result;
}

}  // namespace leveret::perf
