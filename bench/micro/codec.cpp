#include <benchmark/benchmark.h>

#include "protocol/field_writer.h"
#include "protocol/method_codec.h"
#include "protocol/properties.h"

namespace leveret {
namespace {

using namespace protocol;

Buffer properties_with_headers(std::int64_t count) {
  const Table headers = Table::build([&](FieldWriter& out) {
    for (std::int64_t index = 0; index < count; ++index) out.name("header-" + std::to_string(index)).integer(index);
  });
  Properties properties;
  properties.set(Property::content_type, "application/json");
  properties.set(Property::headers, headers.view().bytes());
  Buffer encoded;
  properties.write(encoded);
  return encoded;
}

void decode_publish(benchmark::State& state) {
  Buffer frames;
  write_method(frames, 1, BasicPublish{0, "prices", "eq.00001234.bid"});
  write_content_header(frames, 1, 64, properties_with_headers(state.range(0)).view());
  while (state.KeepRunning()) {
    const ParsedFrame method = parse_frame(frames.view(), smallest_frame_max);
    Reader arguments(method.frame.payload.substr(sizeof(MethodId)));
    benchmark::DoNotOptimize(read_method<BasicPublish>(arguments));
    Reader header(parse_frame(frames.view().substr(method.size), smallest_frame_max).frame.payload);
    benchmark::DoNotOptimize(ContentHeader::read(header));
    benchmark::DoNotOptimize(Properties::read(header));
  }
}
BENCHMARK(decode_publish)->ArgName("headers")->Arg(0)->Arg(10);

void encode_delivery(benchmark::State& state) {
  const Buffer properties = properties_with_headers(0);
  const std::string body(static_cast<std::size_t>(state.range(0)), 'x');
  Buffer out;
  while (state.KeepRunning()) {
    out.clear();
    write_method(out, 1, BasicDeliver{"consumer", 1, false, "prices", "eq.00001234.bid"});
    write_content_header(out, 1, body.size(), properties.view());
    write_body(out, 1, body, smallest_frame_max);
    benchmark::DoNotOptimize(out);
  }
}
BENCHMARK(encode_delivery)->ArgName("bytes")->Arg(16)->Arg(1024);

}  // namespace
}  // namespace leveret
