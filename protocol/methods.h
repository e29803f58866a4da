#pragma once

#include <cstdint>
#include <string_view>

#include "protocol/field_table.h"

// AMQP methods as plain structs. The members are the wire format: method_codec.h walks them in order, taking a
// string_view for a short string and packing neighbouring bools into bits.
namespace leveret::protocol {

// The class id is in the high 16 bits and the method id in the low 16, as on the wire.
using MethodId = std::uint32_t;

constexpr MethodId method_id(std::uint16_t class_id, std::uint16_t method) {
  return MethodId{class_id} << 16U | method;
}
constexpr std::uint16_t class_of(MethodId id) { return static_cast<std::uint16_t>(id >> 16U); }
constexpr std::uint16_t method_of(MethodId id) { return static_cast<std::uint16_t>(id); }

struct LongString {
  std::string_view bytes;
};

struct ConnectionStart {
  static constexpr MethodId id = method_id(10, 10);
  std::uint8_t version_major;
  std::uint8_t version_minor;
  TableView server_properties;
  LongString mechanisms;
  LongString locales;
};
struct ConnectionStartOk {
  static constexpr MethodId id = method_id(10, 11);
  TableView client_properties;
  std::string_view mechanism;
  LongString response;
  std::string_view locale;
};
struct ConnectionTune {
  static constexpr MethodId id = method_id(10, 30);
  std::uint16_t channel_max;
  std::uint32_t frame_max;
  std::uint16_t heartbeat;
};
struct ConnectionTuneOk {
  static constexpr MethodId id = method_id(10, 31);
  std::uint16_t channel_max;
  std::uint32_t frame_max;
  std::uint16_t heartbeat;
};
struct ConnectionOpen {
  static constexpr MethodId id = method_id(10, 40);
  std::string_view virtual_host;
  std::string_view reserved;
  bool reserved_bit;
};
struct ConnectionOpenOk {
  static constexpr MethodId id = method_id(10, 41);
  std::string_view reserved;
};
struct ConnectionClose {
  static constexpr MethodId id = method_id(10, 50);
  std::uint16_t reply_code;
  std::string_view reply_text;
  MethodId cause;
};
struct ConnectionCloseOk {
  static constexpr MethodId id = method_id(10, 51);
};

struct ConnectionBlocked {
  static constexpr MethodId id = method_id(10, 60);
  std::string_view reason;
};
struct ConnectionUnblocked {
  static constexpr MethodId id = method_id(10, 61);
};

struct ConnectionUpdateSecret {
  static constexpr MethodId id = method_id(10, 70);
  LongString secret;
  std::string_view reason;
};
struct ConnectionUpdateSecretOk {
  static constexpr MethodId id = method_id(10, 71);
};

struct ChannelOpen {
  static constexpr MethodId id = method_id(20, 10);
  std::string_view reserved;
};
struct ChannelOpenOk {
  static constexpr MethodId id = method_id(20, 11);
  LongString reserved;
};
struct ChannelFlow {
  static constexpr MethodId id = method_id(20, 20);
  bool active;
};
struct ChannelFlowOk {
  static constexpr MethodId id = method_id(20, 21);
  bool active;
};
struct ChannelClose {
  static constexpr MethodId id = method_id(20, 40);
  std::uint16_t reply_code;
  std::string_view reply_text;
  MethodId cause;
};
struct ChannelCloseOk {
  static constexpr MethodId id = method_id(20, 41);
};

struct ExchangeDeclare {
  static constexpr MethodId id = method_id(40, 10);
  std::uint16_t reserved;
  std::string_view exchange;
  std::string_view type;
  bool passive;
  bool durable;
  bool auto_delete;
  bool internal;
  bool no_wait;
  TableView arguments;
};
struct ExchangeDeclareOk {
  static constexpr MethodId id = method_id(40, 11);
};
struct ExchangeDelete {
  static constexpr MethodId id = method_id(40, 20);
  std::uint16_t reserved;
  std::string_view exchange;
  bool if_unused;
  bool no_wait;
};
struct ExchangeDeleteOk {
  static constexpr MethodId id = method_id(40, 21);
};
struct ExchangeBind {
  static constexpr MethodId id = method_id(40, 30);
  std::uint16_t reserved;
  std::string_view destination;
  std::string_view source;
  std::string_view routing_key;
  bool no_wait;
  TableView arguments;
};
struct ExchangeBindOk {
  static constexpr MethodId id = method_id(40, 31);
};
struct ExchangeUnbind {
  static constexpr MethodId id = method_id(40, 40);
  std::uint16_t reserved;
  std::string_view destination;
  std::string_view source;
  std::string_view routing_key;
  bool no_wait;
  TableView arguments;
};
struct ExchangeUnbindOk {
  static constexpr MethodId id = method_id(40, 51);
};

struct QueueDeclare {
  static constexpr MethodId id = method_id(50, 10);
  std::uint16_t reserved;
  std::string_view queue;
  bool passive;
  bool durable;
  bool exclusive;
  bool auto_delete;
  bool no_wait;
  TableView arguments;
};
struct QueueDeclareOk {
  static constexpr MethodId id = method_id(50, 11);
  std::string_view queue;
  std::uint32_t message_count;
  std::uint32_t consumer_count;
};
struct QueueBind {
  static constexpr MethodId id = method_id(50, 20);
  std::uint16_t reserved;
  std::string_view queue;
  std::string_view exchange;
  std::string_view routing_key;
  bool no_wait;
  TableView arguments;
};
struct QueueBindOk {
  static constexpr MethodId id = method_id(50, 21);
};
struct QueuePurge {
  static constexpr MethodId id = method_id(50, 30);
  std::uint16_t reserved;
  std::string_view queue;
  bool no_wait;
};
struct QueuePurgeOk {
  static constexpr MethodId id = method_id(50, 31);
  std::uint32_t message_count;
};
struct QueueDelete {
  static constexpr MethodId id = method_id(50, 40);
  std::uint16_t reserved;
  std::string_view queue;
  bool if_unused;
  bool if_empty;
  bool no_wait;
};
struct QueueDeleteOk {
  static constexpr MethodId id = method_id(50, 41);
  std::uint32_t message_count;
};
struct QueueUnbind {
  static constexpr MethodId id = method_id(50, 50);
  std::uint16_t reserved;
  std::string_view queue;
  std::string_view exchange;
  std::string_view routing_key;
  TableView arguments;
};
struct QueueUnbindOk {
  static constexpr MethodId id = method_id(50, 51);
};

struct BasicQos {
  static constexpr MethodId id = method_id(60, 10);
  std::uint32_t prefetch_size;
  std::uint16_t prefetch_count;
  bool global;
};
struct BasicQosOk {
  static constexpr MethodId id = method_id(60, 11);
};
struct BasicConsume {
  static constexpr MethodId id = method_id(60, 20);
  std::uint16_t reserved;
  std::string_view queue;
  std::string_view consumer_tag;
  bool no_local;
  bool no_ack;
  bool exclusive;
  bool no_wait;
  TableView arguments;
};
struct BasicConsumeOk {
  static constexpr MethodId id = method_id(60, 21);
  std::string_view consumer_tag;
};
struct BasicCancel {
  static constexpr MethodId id = method_id(60, 30);
  std::string_view consumer_tag;
  bool no_wait;
};
struct BasicCancelOk {
  static constexpr MethodId id = method_id(60, 31);
  std::string_view consumer_tag;
};
struct BasicPublish {
  static constexpr MethodId id = method_id(60, 40);
  std::uint16_t reserved;
  std::string_view exchange;
  std::string_view routing_key;
  bool mandatory;
  bool immediate;
};
struct BasicReturn {
  static constexpr MethodId id = method_id(60, 50);
  std::uint16_t reply_code;
  std::string_view reply_text;
  std::string_view exchange;
  std::string_view routing_key;
};
struct BasicDeliver {
  static constexpr MethodId id = method_id(60, 60);
  std::string_view consumer_tag;
  std::uint64_t delivery_tag;
  bool redelivered;
  std::string_view exchange;
  std::string_view routing_key;
};
struct BasicGet {
  static constexpr MethodId id = method_id(60, 70);
  std::uint16_t reserved;
  std::string_view queue;
  bool no_ack;
};
struct BasicGetOk {
  static constexpr MethodId id = method_id(60, 71);
  std::uint64_t delivery_tag;
  bool redelivered;
  std::string_view exchange;
  std::string_view routing_key;
  std::uint32_t message_count;
};
struct BasicGetEmpty {
  static constexpr MethodId id = method_id(60, 72);
  std::string_view reserved;
};
struct BasicAck {
  static constexpr MethodId id = method_id(60, 80);
  std::uint64_t delivery_tag;
  bool multiple;
};
struct BasicReject {
  static constexpr MethodId id = method_id(60, 90);
  std::uint64_t delivery_tag;
  bool requeue;
};
struct BasicRecoverAsync {
  static constexpr MethodId id = method_id(60, 100);
  bool requeue;
};
struct BasicRecover {
  static constexpr MethodId id = method_id(60, 110);
  bool requeue;
};
struct BasicRecoverOk {
  static constexpr MethodId id = method_id(60, 111);
};
struct BasicNack {
  static constexpr MethodId id = method_id(60, 120);
  std::uint64_t delivery_tag;
  bool multiple;
  bool requeue;
};

struct ConfirmSelect {
  static constexpr MethodId id = method_id(85, 10);
  bool no_wait;
};
struct ConfirmSelectOk {
  static constexpr MethodId id = method_id(85, 11);
};

struct TxSelect {
  static constexpr MethodId id = method_id(90, 10);
};
struct TxSelectOk {
  static constexpr MethodId id = method_id(90, 11);
};
struct TxCommit {
  static constexpr MethodId id = method_id(90, 20);
};
struct TxCommitOk {
  static constexpr MethodId id = method_id(90, 21);
};
struct TxRollback {
  static constexpr MethodId id = method_id(90, 30);
};
struct TxRollbackOk {
  static constexpr MethodId id = method_id(90, 31);
};

}  // namespace leveret::protocol
