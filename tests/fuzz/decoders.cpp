#include <cstdlib>

#include "protocol/field_writer.h"
#include "protocol/method_codec.h"
#include "protocol/properties.h"
#include "server/amqp/old_dialect.h"
#include "tests/fuzz/methods.h"
#include "tests/fuzz/targets.h"

namespace leveret::fuzz {
namespace {

using namespace protocol;

void require(bool holds) {
  if (!holds) std::abort();
}

// Goes through every accessor and down every level, to write the value out again.
void rewrite(FieldWriter& out, const FieldValue& value) {
  require(equivalent(value, value));
  if (const auto nested = value.as_table()) {
    out.table([&] {
      for (const Field& field : *nested) rewrite(out.name(field.name), field.value);
    });
  } else if (const auto array = value.as_array()) {
    out.array([&] {
      for (const FieldValue& item : *array) rewrite(out, item);
    });
  } else {
    out.copy(value);
  }
}

// Unused bits and trailing bytes are not kept, so it is the second writing that must equal the first.
template <typename Method>
void round_trip(Reader arguments) {
  const auto method = read_method<Method>(arguments);
  if (!arguments.ok()) return;
  Buffer first;
  write_method(first, 1, method);
  Reader written(parse_frame(first.view(), first.size()).frame.payload.substr(sizeof(MethodId)));
  Buffer second;
  write_method(second, 1, read_method<Method>(written));
  require(written.ok() && written.rest().empty() && first.view() == second.view());
}

void check_frame(const Frame& frame) {
  Reader reader(frame.payload);
  if (frame.type == FrameType::method) {
    const auto id = reader.integer<MethodId>();
    using Methods = boost::mp11::mp_push_back<ChannelMethods, ConnectionStartOk, ConnectionTuneOk, ConnectionOpen>;
    boost::mp11::mp_for_each<Methods>([&]<typename Method>(const Method&) {
      if (id == Method::id) round_trip<Method>(reader);
    });
  } else if (frame.type == FrameType::header) {
    std::ignore = ContentHeader::read(reader);
    const std::string_view sent = reader.rest();
    const Properties properties = Properties::read(reader);
    if (!reader.ok()) return;
    Buffer written;
    properties.write(written);
    require(written.view() == sent);
  }
}

}  // namespace

void frames(std::string_view input) {
  for (ParsedFrame parsed = parse_frame(input, smallest_frame_max); parsed.status == FrameStatus::complete;
       parsed = parse_frame(input, smallest_frame_max)) {
    require(parse_frame(input.substr(0, parsed.size - 1), smallest_frame_max).status == FrameStatus::incomplete);
    check_frame(parsed.frame);
    input.remove_prefix(parsed.size);
  }
}

void table(std::string_view input) {
  Reader reader(input);
  const TableView fields = read_bare_table(reader);
  if (!reader.ok()) return;
  const Table copy = Table::build([&](FieldWriter& out) {
    for (const Field& field : fields) rewrite(out.name(field.name), field.value);
  });
  require(copy.view().bytes() == input && Table::sorted(fields).view().bytes().size() == input.size());

  const Table readable = Table::build([&](FieldWriter& out) {
    for (const Field& field : fields) old_dialect::write_readable(out.name(field.name), field.value);
  });
  Reader again(readable.view().bytes());
  std::ignore = read_bare_table(again);
  require(again.ok());
}

}  // namespace leveret::fuzz
