#include "server/exchanges/exchange_type.h"
#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

// The example in docs/exchange-types.md.
class PrefixExchange final : public ExchangeType {
 public:
  void bind(const Binding& binding) override { bindings_.push_back(&binding); }
  void unbind(const Binding& binding) override { std::erase(bindings_, &binding); }
  void route(std::string_view key, const Message&, Matches& out) const override {
    for (const Binding* binding : bindings_) {
      if (key.starts_with(binding->key)) out.push_back(binding);
    }
  }

 private:
  Matches bindings_;
};

// Routes nothing, and greets each new binding with the first message it ever saw.
class FirstMessageExchange final : public ExchangeType {
 public:
  explicit FirstMessageExchange(ExchangeHost& host) : host_(host) {}

  void bind(const Binding&) override {}
  void unbind(const Binding&) override {}
  void route(std::string_view, const Message&, Matches&) const override {}
  void on_arrival(Arrival& arrival) override {
    if (host_.kept_messages().size() == 0) host_.kept_messages().put("first", arrival.message);
  }
  bool on_new_binding(const Binding& binding) override {
    const MessageMap& kept = host_.kept_messages();
    if (const KeptMessage* first = kept.find("first")) host_.send(binding, kept.message(*first));
    return true;
  }

 private:
  ExchangeHost& host_;
};

class CustomTypes : public Scenario {
 protected:
  CustomTypes() : Scenario({}, with_custom_types()) { client.declare_queue("q"); }

  static ExchangeTypes with_custom_types() {
    ExchangeTypes types = built_in_exchange_types();
    types.emplace("x-prefix", make_exchange_type<PrefixExchange>);
    types.emplace("x-first", make_exchange_type<FirstMessageExchange>);
    return types;
  }
};

TEST_F(CustomTypes, OneThatOnlyMatchesGetsTheRestForFree) {
  client.declare_exchange("x", "x-prefix");
  client.bind("q", "x", "lev");
  client.bind("q", "x", "le");
  broker.crash();
  client.publish("x", "leveret", "matched twice");
  client.publish("x", "rabbit", "unmatched");
  client.publish("x", "rabbit", "by BCC", {.headers = {{"BCC", Strings{"level"}}}});
  EXPECT_EQ(client.drain("q"), (Strings{"matched twice", "by BCC"}));
}

TEST_F(CustomTypes, OneCanKeepMessagesAcrossACrash) {
  client.declare_exchange("x", "x-first");
  client.publish("x", "", "first");
  broker.crash();
  client.publish("x", "", "second");
  client.bind("q", "x", "");
  EXPECT_EQ(client.drain("q"), Strings{"first"});
}

TEST_F(CustomTypes, AnOperatorsDeletionErasesAValueOfOneThatHasNoMessageForIt) {
  client.declare_exchange("x", "x-first");
  client.publish("x", "", "first");
  Exchange& exchange = *broker.core().find_host("/")->find_exchange("x");
  exchange.delete_value(*exchange.kept_messages().find("first"));
  client.publish("x", "", "second");
  client.bind("q", "x", "");
  EXPECT_EQ(client.drain("q"), Strings{"second"});
}

TEST_F(CustomTypes, AnUnknownOneIsRefused) {
  EXPECT_THAT(refusal([&] { client.declare_exchange("x", "x-none"); }), HasSubstr("unknown exchange type 'x-none'"));
}

}  // namespace
}  // namespace leveret::test
