// Reads the input as a script for two clients. Most steps are well-formed methods over a few names, so that the fuzzer
// gets deep into the broker; the rest are raw bytes, broken frames, time passing and restarts.

#include <array>

#include "tests/fuzz/methods.h"
#include "tests/fuzz/targets.h"
#include "tests/support/memory_database.h"
#include "tests/support/test_client.h"

namespace leveret::fuzz {
namespace {

using namespace protocol;

constexpr std::array names{"a",
                           "b",
                           "c",
                           "",
                           "direct",
                           "fanout",
                           "topic",
                           "headers",
                           "x-lvc",
                           "amq.topic",
                           "#",
                           "a.*",
                           "reject-publish",
                           "reject-publish-dlx",
                           "any",
                           "0",
                           "20",
                           "expired",
                           "quorum",
                           "at-least-once",
                           "x-consistent-hash",
                           "amq.rabbitmq.reply-to",
                           "merge",
                           "delete",
                           "only",
                           "none",
                           "true"};
constexpr std::array documents{R"({"a":1})", R"({"a":null,"b":{"c":[1]}})", R"({"b":{"\u0063":"}"}})", "[]", "{"};
constexpr std::array field_names{"x-message-ttl",
                                 "x-expires",
                                 "x-max-length",
                                 "x-max-length-bytes",
                                 "x-overflow",
                                 "x-dead-letter-exchange",
                                 "x-dead-letter-routing-key",
                                 "alternate-exchange",
                                 "x-match",
                                 "CC",
                                 "BCC",
                                 "x-death",
                                 "count",
                                 "queue",
                                 "reason",
                                 "x-lvc-replay",
                                 "x-max-priority",
                                 "x-priority",
                                 "x-queue-type",
                                 "x-delivery-limit",
                                 "x-dead-letter-strategy",
                                 "x-single-active-consumer",
                                 "x-consumer-timeout",
                                 "hash-header",
                                 "x-conflate",
                                 "x-lvc-match",
                                 "x-lvc-ttl",
                                 "x-lvc-max-keys",
                                 "x-lvc-max-bytes",
                                 "x-lvc-skip-unchanged",
                                 "x-lvc-revisions",
                                 "x-lvc-op",
                                 "x-lvc-if-revision",
                                 "x-lvc-snapshot",
                                 "x-lvc-end-marker"};

class Script {
 public:
  explicit Script(std::string_view input) : input_(input) {
    for (test::TestClient& client : clients_) set_up(client);
  }

  void run() {
    while (!input_.rest().empty()) step();
    // Whatever was stored must load, and be readable to its end.
    broker_.restart();
    for (const char* queue : {"a", "b", "c"}) {
      clients_[0].connect();
      std::ignore = test::TestClient::refusal([&] { clients_[0].drain(queue); });
    }
  }

 private:
  std::uint8_t byte() { return input_.integer<std::uint8_t>(); }
  const char* pick(const auto& choices) { return choices[byte() % choices.size()]; }

  static void set_up(test::TestClient& client) {
    client.connect();
    for (const ChannelNumber channel : {ChannelNumber{1}, ChannelNumber{2}}) {
      Buffer open;
      write_method(open, channel, ChannelOpen{});
      client.wire().write(open.view());
    }
    client.wire().received().clear();
  }

  void write_value(FieldWriter& out, int depth) {
    switch (byte() % (depth < 3 ? 6 : 4)) {
      case 0: out.integer(byte()); break;
      case 1: out.text(pick(names)); break;
      case 2: out.integer(input_.integer<std::int64_t>()); break;
      case 3: out.boolean(byte() % 2 == 1); break;
      case 4: out.table([&] { write_fields(out, depth + 1); }); break;
      default:
        out.array([&] {
          for (int count = byte() % 3; count > 0; --count) write_value(out, depth + 1);
        });
    }
  }
  void write_fields(FieldWriter& out, int depth) {
    for (int count = byte() % 4; count > 0; --count) write_value(out.name(pick(field_names)), depth);
  }

  void fill(std::string_view& name) { name = pick(names); }
  void fill(LongString& text) { text.bytes = pick(names); }
  void fill(bool& flag) { flag = byte() % 2 == 1; }
  void fill(std::integral auto& number) { number = byte(); }
  void fill(TableView& fields) {
    table_ = Table::build([&](FieldWriter& out) { write_fields(out, 0); });
    fields = table_.view();
  }

  void write_any_method(Buffer& out, ChannelNumber channel) {
    constexpr std::size_t count = boost::mp11::mp_size<ChannelMethods>();
    boost::mp11::mp_with_index<count>(byte() % count, [&](auto index) {
      boost::mp11::mp_at<ChannelMethods, decltype(index)> method{};
      boost::pfr::for_each_field(method, [&](auto& field) { this->fill(field); });
      write_method(out, channel, method);
    });
  }

  void write_publish(Buffer& out, ChannelNumber channel) {
    write_method(out, channel, BasicPublish{0, pick(names), pick(names), byte() % 2 == 1});
    Properties properties;
    TableView headers;
    fill(headers);
    properties.set(Property::headers, headers.bytes());
    if (byte() % 2 == 0) properties.set(Property::delivery_mode, "\2");
    if (byte() % 4 == 1) properties.set(Property::expiration, pick(names));
    if (byte() % 8 == 1) properties.set(Property::reply_to, pick(names));
    const char priority = static_cast<char>(byte() % 8);
    properties.set(Property::priority, {&priority, 1});
    Buffer encoded;
    properties.write(encoded);
    const std::string body = byte() % 4 == 1 ? pick(documents) : std::string(std::size_t{4} * byte(), 'x');
    write_content_header(out, channel, body.size(), encoded.view());
    write_body(out, channel, body, 300);
  }

  void disturb(test::TestClient& client) {
    switch (byte() % 9) {
      case 0: broker_.hold_disk(); break;
      case 1: broker_.finish_one_commit(); break;
      case 2: broker_.release_disk(); break;
      case 3: broker_.crash(Milliseconds(byte())); break;
      case 4: broker_.core().gate().set_alarm(Alarm::memory, byte() % 2 == 0); break;
      case 5: client.wire().set_read_size(std::size_t{1} + byte()); break;
      case 6: client.wire().disconnect(); break;
      case 7: client.wire().connect({"fuzz", true}); break;
      default: broker_.advance(Milliseconds(byte()));
    }
  }

  void step() {
    const std::uint8_t choice = byte();
    test::TestClient& client = clients_.at(choice % 2U);
    const auto channel = static_cast<ChannelNumber>(1 + choice / 2 % 2);
    if (!client.wire().is_connected()) set_up(client);
    Buffer out;
    if (const int kind = choice / 4 % 16; kind < 7) {
      write_any_method(out, channel);
    } else if (kind < 12) {
      write_publish(out, channel);
    } else if (kind < 14) {
      disturb(client);
    } else if (const std::string_view bytes = input_.short_string(); kind == 14) {
      start_frame(out, static_cast<FrameType>(byte() % 9), byte() % 3, bytes.size()).bytes(bytes);
    } else {
      out.append(bytes);
    }
    client.wire().write(out.view());
    client.wire().received().clear();
  }

  Reader input_;
  Table table_;
  test::MemoryDatabase disk_;
  test::TestBroker broker_{disk_, test::tiny_limits()};
  std::array<test::TestClient, 2> clients_{test::TestClient(broker_), test::TestClient(broker_)};
};

}  // namespace

void connection(std::string_view input) { Script(input).run(); }

}  // namespace leveret::fuzz
