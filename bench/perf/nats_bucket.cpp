#include "bench/perf/nats_bucket.h"

#include <fmt/core.h>
#include <tuple>

#include "bench/perf/nats_link.h"

namespace leveret::perf {

void require_jetstream_success(std::string_view answer) {
  if (answer.find(R"("error")") != std::string_view::npos) throw Refusal(fmt::format("the broker answered {}", answer));
}

NatsBucket::NatsBucket(const Address& address, std::string name) : address_(address), name_(std::move(name)) {
  std::ignore = request("STREAM.CREATE",
                        fmt::format(R"({{"name":"KV_{0}","subjects":["$KV.{0}.>"],"max_msgs_per_subject":1,)"
                                    R"("storage":"file","discard":"new","allow_rollup_hdrs":true,"deny_delete":true}})",
                                    name_));
}

NatsBucket::~NatsBucket() {
  try {
    std::ignore = request("STREAM.DELETE");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "leveret-perf: could not delete the bucket %s: %s\n", name_.c_str(), error.what());
  }
}

// With one value for each key, "all" gives what "last_per_subject" does, and the server need not look each key up.
void NatsBucket::watch(std::string_view subject) const {
  std::ignore = request("CONSUMER.CREATE",
                        fmt::format(R"({{"stream_name":"KV_{}","config":{{"deliver_subject":"{}","mem_storage":true,)"
                                    R"("deliver_policy":"all","ack_policy":"none"}}}})",
                                    name_, subject));
}

std::uint64_t NatsBucket::size() const {
  return static_cast<std::uint64_t>(number_in(text_after(request("STREAM.INFO"), R"("messages":)", ",")).value_or(0));
}

std::string NatsBucket::request(std::string_view operation, std::string_view json) const {
  NatsLink link(address_);
  if (text_after(link.info(), R"("jetstream":)", ",}") != "true") throw Refusal("the broker has JetStream turned off");
  const std::string inbox = fmt::format("_INBOX.{}.api", name_);
  link.subscribe(inbox);
  write_nats_publish(link.output(), fmt::format("$JS.API.{}.KV_{}", operation, name_), inbox, json);
  std::string answer(link.await_message());
  require_jetstream_success(answer);
  return answer;
}

}  // namespace leveret::perf
