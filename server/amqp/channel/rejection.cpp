#include "server/amqp/channel/rejection.h"

#include "common/numbers.h"
#include "protocol/frame.h"
#include "protocol/properties.h"
#include "server/message/dead_letter.h"
#include "server/topology/argument_reader.h"

namespace leveret {

protocol::MaybeError Rejection::read(std::string_view routing_key, std::string_view content_header) {
  using protocol::ReplyCode;
  constexpr std::size_t most_cause_bytes = 8U << 10U;
  const auto invalid = [](std::string_view why) {
    return refuse(ReplyCode::precondition_failed, "invalid message for '{}': {}", rejection_exchange, why);
  };
  protocol::Reader reader(content_header);
  const std::uint64_t body_size = protocol::ContentHeader::read(reader).body_size;
  const protocol::TableView headers = protocol::Properties::read(reader).headers();
  if (!reader.ok()) return refuse(ReplyCode::frame_error, "content header cannot be decoded: {}", reader.failure());
  if (body_size != 0) return invalid("its body must be empty");
  const auto tag = parse_number<std::uint64_t>(routing_key);
  if (!tag) return invalid("its routing key must be a delivery tag");
  delivery_tag = *tag;
  const std::optional<bool> requeues = headers.find("requeue") ? loose_boolean(headers["requeue"]) : false;
  if (!requeues) return invalid("its header 'requeue' must be true or false");
  requeue = *requeues;
  cause = protocol::Table::build([&](protocol::FieldWriter& out) {
    for (const protocol::Field& header : headers) {
      if (header.name.starts_with(failure_header_prefix)) out.copy(header);
    }
  });
  if (cause.view().bytes().size() > most_cause_bytes) return invalid("its cause is larger than the limit of 8 KiB");
  return std::nullopt;
}

}  // namespace leveret
