// An exchange type as one could be written for the first release, with its include paths and names. It has only to
// compile.

#include "server/broker/annotations.h"
#include "server/broker/argument_reader.h"
#include "server/broker/binding.h"
#include "server/broker/clock.h"
#include "server/broker/definitions.h"
#include "server/broker/kept_message.h"
#include "server/broker/message.h"
#include "server/broker/message_map.h"
#include "server/broker/name_map.h"
#include "server/broker/slice.h"
#include "server/exchanges/binding_list.h"
#include "server/exchanges/built_in.h"
#include "server/exchanges/exchange_type.h"

namespace leveret::test {
namespace {

class ReleasedExchange final : public ExchangeType {
 public:
  explicit ReleasedExchange(ExchangeHost& host) : host_(host) {
    MessageMap& kept = host.kept_messages();
    kept.orders().keep_keys_in_order();
    kept.orders().keep_ranks_in_order();
  }

  void bind(const Binding& binding) override { by_key_[binding.key].add(binding); }
  void unbind(const Binding& binding) override { by_key_[binding.key].remove(binding); }
  void route(std::string_view key, const Message&, Matches& out) const override {
    if (const auto found = by_key_.find(key); found != by_key_.end()) found->second.append_to(out);
  }
  [[nodiscard]] Basis basis() const override { return Basis::message; }
  [[nodiscard]] protocol::MaybeError check_declaration() const override {
    return check_redeclaration(host_.arguments());
  }
  [[nodiscard]] protocol::MaybeError check_redeclaration(protocol::TableView arguments) const override {
    const std::string subject = host_.subject();
    ArgumentReader reader(arguments, subject);
    std::ignore = reader.count("size");
    return reader.error();
  }
  [[nodiscard]] protocol::MaybeError check_binding(std::string_view key, protocol::TableView) const override {
    if (!key.empty()) return std::nullopt;
    return wrong_argument_type("key", protocol::FieldType::text, host_.name());
  }
  [[nodiscard]] bool keeps_binding(protocol::TableView arguments) const override { return arguments.empty(); }
  [[nodiscard]] bool on_new_binding(const Binding& binding) override {
    unfinished_ = &binding;
    host_.follow_up();
    return false;
  }
  void on_arrival(Arrival& arrival) override {
    if (annotation::has(*arrival.message, annotation::marker)) return arrival.refuse();
    if (!arrival.was_held) arrival.held_until = deadline_after(host_.now(), Milliseconds(1));
    MessageMap& kept = host_.kept_messages();
    kept.put(arrival.keys.front(), arrival.whole ? arrival.whole : arrival.message, Stamp{kept.next_revision()});
    arrival.substitutes.clear();
    arrival.swallowed = true;
  }
  void on_follow_up() override {
    MessageMap& kept = host_.kept_messages();
    if (const KeptMessage* first = kept.orders().first_key_from("")) host_.send(*unfinished_, kept.message(*first));
    host_.finish(*unfinished_);
    host_.wake_by(never);
  }
  void on_wake() override {
    MessageMap& kept = host_.kept_messages();
    for (Slice slice = host_.start_slice(); kept.orders().earliest_deadline() != nullptr && slice.take_step();) {
      host_.publish(kept.message(*kept.orders().lowest_rank()));
      kept.erase(*kept.orders().earliest_deadline());
    }
  }

 private:
  ExchangeHost& host_;
  NameMap<BindingList> by_key_;
  const Binding* unfinished_ = nullptr;
};

[[maybe_unused]] ExchangeTypes with_released_exchange() {
  ExchangeTypes types = matching_exchange_types();
  types.emplace("x-released", make_exchange_type<ReleasedExchange>);
  return types;
}

}  // namespace
}  // namespace leveret::test
