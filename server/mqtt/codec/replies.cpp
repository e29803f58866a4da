#include "server/mqtt/codec/replies.h"

#include "common/utf8.h"

namespace leveret::mqtt {
namespace {

using protocol::Buffer;
using protocol::Writer;

// The caller fills the `length` bytes after the fixed header.
Writer start_packet(Buffer& out, PacketType type, std::size_t length) {
  Writer writer = out.extend(1 + size_of_variable_integer(length) + length);
  writer.integer(static_cast<std::uint8_t>(static_cast<unsigned>(type) << 4U | fixed_flags(type)));
  write_variable_integer(writer, length);
  return writer;
}

void write_with_properties(Buffer& out, PacketType type, std::initializer_list<std::uint8_t> start,
                           std::string_view properties) {
  Writer writer =
      start_packet(out, type, start.size() + size_of_variable_integer(properties.size()) + properties.size());
  for (const std::uint8_t byte : start) writer.integer(byte);
  write_variable_integer(writer, properties.size());
  writer.bytes(properties);
}

// The cause may quote any bytes. It is left out if the client could not take so large a packet.
Buffer reason_string(const Dialect& dialect, const Failure& failure) {
  constexpr std::size_t longest_cause = 1024;
  constexpr std::size_t most_other_bytes = 10;
  std::string cause = as_utf8(std::string_view(failure.cause).substr(0, longest_cause));
  std::erase(cause, '\0');
  Buffer properties;
  if (cause.size() + most_other_bytes <= dialect.largest_packet)
    PropertyWriter(properties).string(PropertyId::reason_string, cause);
  return properties;
}

std::optional<std::uint8_t> return_code_for(Reason reason) {
  switch (reason) {
    case Reason::unsupported_protocol_version: return 1;
    case Reason::client_identifier_not_valid: return 2;
    case Reason::connection_rate_exceeded:
    case Reason::implementation_specific_error:
    case Reason::quota_exceeded: return 3;
    case Reason::bad_user_name_or_password: return 4;
    case Reason::not_authorized: return 5;
    default: return std::nullopt;
  }
}

}  // namespace

void write_connack(Buffer& out, Version version, bool has_session, std::string_view properties) {
  const std::uint8_t flags = has_session && version != Version::v3_1 ? 1 : 0;
  if (version == Version::v5) return write_with_properties(out, PacketType::connack, {flags, 0}, properties);
  start_packet(out, PacketType::connack, 2).integer(flags).integer(std::uint8_t{0});
}

void write_refusal(Buffer& out, const Dialect& dialect, const Failure& failure) {
  if (dialect.version == Version::v5) {
    write_with_properties(out, PacketType::connack, {0, static_cast<std::uint8_t>(failure.reason)},
                          reason_string(dialect, failure).view());
  } else if (const auto code = return_code_for(failure.reason)) {
    start_packet(out, PacketType::connack, 2).integer(std::uint8_t{0}).integer(*code);
  }
}

void write_disconnect(Buffer& out, const Dialect& dialect, const Failure& failure) {
  if (dialect.version != Version::v5) return;
  write_with_properties(out, PacketType::disconnect, {static_cast<std::uint8_t>(failure.reason)},
                        reason_string(dialect, failure).view());
}

void write_acknowledgement(Buffer& out, Version version, PacketType type, const Acknowledgement& answer) {
  const bool has_reason = version == Version::v5 && answer.reason != Reason::success;
  Writer writer = start_packet(out, type, has_reason ? 3 : 2).integer(answer.id);
  if (has_reason) writer.integer(static_cast<std::uint8_t>(answer.reason));
}

void write_filter_answers(Buffer& out, Version version, const FilterList& asked, std::span<const Reason> answers) {
  const bool is_v5 = version == Version::v5;
  if (!is_v5 && !asked.subscribes) answers = {};
  const PacketType type = asked.subscribes ? PacketType::suback : PacketType::unsuback;
  Writer writer = start_packet(out, type, (is_v5 ? 3 : 2) + answers.size()).integer(asked.id);
  if (is_v5) write_variable_integer(writer, 0);
  for (const Reason answer : answers)
    writer.integer(static_cast<std::uint8_t>(is_v5 || !is_error(answer) ? answer : Reason::unspecified_error));
}

void write_pingresp(Buffer& out) { start_packet(out, PacketType::pingresp, 0); }

void PublishHeader::write(Buffer& out, std::string_view payload) const {
  const std::size_t length = remaining_length();
  Writer writer = out.extend(1 + size_of_variable_integer(length) + length - payload_size + payload.size());
  writer.integer(static_cast<std::uint8_t>(static_cast<unsigned>(PacketType::publish) << 4U | (is_duplicate ? 8U : 0U) |
                                           unsigned{qos} << 1U | (retain ? 1U : 0U)));
  write_variable_integer(writer, length);
  write_string(writer, topic);
  if (qos > 0) writer.integer(id);
  if (version == Version::v5) {
    write_variable_integer(writer, properties.size());
    writer.bytes(properties);
  }
  writer.bytes(payload);
}

}  // namespace leveret::mqtt
