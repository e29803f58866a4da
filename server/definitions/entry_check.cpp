#include "server/definitions/entry_check.h"

#include "server/exchanges/built_in.h"

namespace leveret {
namespace {

// Finds an exchange that a new virtual host would have.
std::optional<ExchangeDefinition> find_standard_exchange(const Broker& broker, std::string_view host,
                                                         std::string_view name) {
  if (const auto provided = broker.provided_exchanges().find(name); provided != broker.provided_exchanges().end())
    return provided->second;
  const auto* found = std::ranges::find(standard_exchanges, name, &StandardExchange::name);
  return found != standard_exchanges.end() && found->is_in(host) ? std::optional(found->definition()) : std::nullopt;
}

// Returns null if there is no such entry, or it has an error of its own, for which no other entry should be blamed.
template <typename T>
const T* valid_entry(const DocumentIndex::FirstEntries<T>& entries, const DocumentIndex::Name& name) {
  const auto found = entries.find(name);
  return found != entries.end() && !found->second->has_error ? &found->second->value : nullptr;
}

}  // namespace

DocumentIndex::DocumentIndex(const DefinitionsDocument& document) {
  for (const auto& entry : document.hosts) hosts[entry.value.name] = &entry.value;
  for (const auto& entry : document.users) users.insert(entry.value.name);
  for (const auto& entry : document.exchanges) exchanges.try_emplace({entry.host, entry.value.name}, &entry);
  for (const auto& entry : document.queues) queues.try_emplace({entry.host, entry.value.name}, &entry);
}

QueueDefinition with_type(QueueDefinition queue, const VirtualHost& host) {
  const std::string stated = queue.type;
  queue.choose_type(host.definition().default_queue_type);
  if (!stated.empty() && !queue.arguments.view().find("x-queue-type")) queue.type = stated;
  return queue;
}

EntryCheck::EntryCheck(Broker& broker, const DocumentIndex& expected, const std::string& host)
    : broker_(broker), expected_(expected), host_name_(host), real_host_(broker.find_host(host)), host_(real_host_) {
  if (const auto found = expected.hosts.find(host); found != expected.hosts.end())
    host_ = &dry_run_host_.emplace(broker, 0, HostDefinition{host, found->second->default_queue_type});
}

protocol::ProtocolError EntryCheck::missing(const std::string& subject) {
  return refuse(protocol::ReplyCode::not_found, "no {}", subject);
}

protocol::MaybeError EntryCheck::check_user(const std::string& name) const {
  if (expected_.users.contains(name) || broker_.users().find(name)) return std::nullopt;
  return missing(fmt::format("user '{}'", name));
}

protocol::MaybeError check_policy(const Policy& policy, const VirtualHost& host) {
  const std::string subject = host.describe("policy", policy.name);
  if (auto error = policy.check(subject)) return error;
  return check_exchange_policy(policy.definition.view(), subject);
}

protocol::MaybeError EntryCheck::check(const ExchangeDefinition& exchange) {
  const bool exists = real_host_ != nullptr && real_host_->find_exchange(exchange.name) != nullptr;
  const bool is_first = valid_entry(expected_.exchanges, {host_name_, exchange.name}) == &exchange;
  if (const Exchange* earlier = exists || !is_first ? find_exchange(exchange.name) : nullptr)
    return earlier->check_redeclaration(exchange);
  return host_->check_exchange(exchange);
}

protocol::MaybeError EntryCheck::check(const QueueDefinition& stated) const {
  const QueueDefinition queue = with_type(stated, *host_);
  const std::string subject = host_->describe("queue", queue.name);
  if (const Queue* existing = real_host_ != nullptr ? real_host_->find_queue(queue.name) : nullptr) {
    if (existing->definition().exclusive)
      return refuse(protocol::ReplyCode::resource_locked, "{} is exclusive to a connection", subject);
    return check_equivalent(queue, existing->definition(), subject);
  }
  const QueueDefinition* first = valid_entry(expected_.queues, {host_name_, stated.name});
  if (first != nullptr && first != &stated) return check_equivalent(queue, with_type(*first, *host_), subject);
  return QueueSettings::check(queue, subject);
}

protocol::MaybeError EntryCheck::check(const DefinitionsDocument::Link& link) {
  if (!has_exchange(link.source)) return missing(host_->describe("exchange", link.source));
  if (!(link.to_queue ? has_queue(link.destination) : has_exchange(link.destination)))
    return missing(host_->describe(link.to_queue ? "queue" : "exchange", link.destination));
  Exchange* source = find_exchange(link.source);
  if (source == nullptr) return std::nullopt;
  if (!source->type().keeps_binding(link.arguments.view()))
    return refuse(protocol::ReplyCode::precondition_failed, "its arguments ask for a read, which leaves no binding");
  return source->type().check_binding(link.key, link.arguments.view());
}

bool EntryCheck::has_queue(const std::string& name) const {
  return expected_.queues.contains({host_name_, name}) ||
         (real_host_ != nullptr && real_host_->find_queue(name) != nullptr);
}

bool EntryCheck::has_exchange(const std::string& name) const {
  if (expected_.exchanges.contains({host_name_, name})) return true;
  return real_host_ != nullptr ? real_host_->find_exchange(name) != nullptr
                               : find_standard_exchange(broker_, host_name_, name).has_value();
}

Exchange* EntryCheck::find_exchange(const std::string& name) {
  if (Exchange* existing = real_host_ != nullptr ? real_host_->find_exchange(name) : nullptr) return existing;
  if (const auto standard = find_standard_exchange(broker_, host_name_, name)) {
    dry_run_exchange_ = host_->dry_run_exchange(*standard);
  } else if (const ExchangeDefinition* expected = valid_entry(expected_.exchanges, {host_name_, name})) {
    // The exchange's entry may have been checked only against an exchange that has since been deleted.
    if (!host_->check_exchange(*expected)) dry_run_exchange_ = host_->dry_run_exchange(*expected);
  }
  return dry_run_exchange_.get();
}

}  // namespace leveret
