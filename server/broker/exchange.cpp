#include "server/broker/exchange.h"

#include <boost/container_hash/hash.hpp>

#include "server/broker/virtual_host.h"

namespace leveret {

Exchange::Exchange(VirtualHost& host, storage::Id id, ExchangeDefinition definition, const ExchangeFactory& make_type)
    : Destination(Kind::exchange, id, definition.durable),
      host_(host),
      definition_(std::move(definition)),

      kept_(host.services(), id, definition_.durable),
      type_(make_type(*this)) {
  apply_policy();
}

Exchange::~Exchange() = default;

void Exchange::apply_policy() {
  alternate_ = definition_.arguments.view()["alternate-exchange"].as_text();
  if (!alternate_) alternate_ = host_.policies().for_exchange(definition_.name)["alternate-exchange"].as_text();
}

void Exchange::send(const Binding& binding, const MessagePtr& message) {
  host_.router().publish(binding.destination, message, this);
}

Binding* Exchange::add_binding(std::unique_ptr<Binding> binding) {
  const auto [position, added] = bindings_.insert(std::move(binding));
  if (!added) return nullptr;
  Binding& kept = **position;
  kept.destination.inbound_bindings().push_back(kept);
  type_->bind(kept);
  return &kept;
}

Binding* Exchange::find_binding(const Binding& like) const {
  const auto found = bindings_.find(&like);
  return found != bindings_.end() ? found->get() : nullptr;
}

void Exchange::remove_binding(const Binding& binding) {
  type_->unbind(binding);
  bindings_.erase(bindings_.find(&binding));
}

std::vector<Binding*> Exchange::bindings() const {
  std::vector<Binding*> all;
  all.reserve(bindings_.size());
  for (const auto& binding : bindings_) all.push_back(binding.get());
  return all;
}

std::size_t Exchange::SameBinding::hash(const Binding& binding) {
  std::size_t seed = binding.destination.id();
  boost::hash_combine(seed, NameHash()(binding.key));
  boost::hash_combine(seed, NameHash()(binding.arguments.view().bytes()));
  return seed;
}

bool Exchange::SameBinding::equal(const Binding& left, const Binding& right) {
  return &left.destination == &right.destination && left.key == right.key && left.arguments == right.arguments;
}

}  // namespace leveret
