#include "server/definitions/import.h"

#include <fmt/core.h>

#include <map>
#include <memory>
#include <set>
#include <utility>

#include "server/exchanges/built_in.h"

namespace leveret {
namespace {

using Document = DefinitionsDocument;

QueueDefinition with_type(QueueDefinition queue, const VirtualHost& host) {
  const std::string stated = queue.type;
  queue.choose_type(host.definition().default_queue_type);
  if (!stated.empty() && !queue.arguments.view().find("x-queue-type")) queue.type = stated;
  return queue;
}

// Goes through a document as an import would, on stand-ins for whatever it would add.
class Rehearsal {
 public:
  explicit Rehearsal(Broker& broker) : broker_(broker) {}

  void run(const Document& document) {
    for (const auto& entry : document.hosts)
      stand_in_hosts_[entry.value.name] = std::make_unique<VirtualHost>(broker_.services(), 0, entry.value);
    for (const auto& entry : document.users) users_.insert(entry.value.name);
    check_all(document.permissions);
    check_all(document.policies);
    check_all(document.exchanges);
    check_all(document.queues);
    check_all(document.bindings);
  }

 private:
  using Name = std::pair<std::string, std::string>;  // With its virtual host.

  template <typename T>
  void check_all(const std::vector<Document::Entry<T>>& entries) {
    for (const auto& entry : entries) {
      const auto stand_in = stand_in_hosts_.find(entry.host);
      VirtualHost* host = stand_in != stand_in_hosts_.end() ? stand_in->second.get() : broker_.find_host(entry.host);
      const protocol::MaybeError error =
          host != nullptr ? check(*host, entry.value) : missing(fmt::format("vhost '{}'", entry.host));
      if (error) throw InvalidDefinitions(fmt::format("{}: {}", entry.place, error->cause()));
    }
  }

  static protocol::ProtocolError missing(const std::string& subject) {
    return refuse(protocol::ReplyCode::not_found, "no {}", subject);
  }

  protocol::MaybeError check(VirtualHost&, const Document::Grant& grant) {
    if (users_.contains(grant.user) || broker_.users().find(grant.user)) return std::nullopt;
    return missing(fmt::format("user '{}'", grant.user));
  }

  static protocol::MaybeError check(VirtualHost& host, const Policy& policy) {
    return policy.check(host.describe("policy", policy.name));
  }

  protocol::MaybeError check(VirtualHost& host, const ExchangeDefinition& exchange) {
    if (const Exchange* existing = find_exchange(host, exchange.name)) {
      return existing->check_redeclaration(exchange);
    }
    if (auto error = host.check_exchange(exchange)) return error;
    exchanges_[{host.name(), exchange.name}] = host.trial_exchange(exchange);
    return std::nullopt;
  }

  protocol::MaybeError check(VirtualHost& host, const QueueDefinition& stated) {
    QueueDefinition queue = with_type(stated, host);
    const std::string subject = host.describe("queue", queue.name);
    if (const QueueDefinition* existing = find_queue(host, queue.name)) {
      if (existing->exclusive)
        return refuse(protocol::ReplyCode::resource_locked, "{} is exclusive to a connection", subject);
      return check_equivalent(queue, *existing, subject);
    }
    if (auto error = QueueSettings::check(queue, subject)) return error;
    queues_[{host.name(), stated.name}] = std::move(queue);
    return std::nullopt;
  }

  protocol::MaybeError check(VirtualHost& host, const Document::Link& link) {
    Exchange* source = find_exchange(host, link.source);
    if (source == nullptr) return missing(host.describe("exchange", link.source));
    const bool has_destination = link.to_queue ? find_queue(host, link.destination) != nullptr
                                               : find_exchange(host, link.destination) != nullptr;
    if (!has_destination) return missing(host.describe(link.to_queue ? "queue" : "exchange", link.destination));
    if (!source->type().keeps_binding(link.arguments.view())) {
      return refuse(protocol::ReplyCode::precondition_failed, "its arguments ask for a read, which leaves no binding");
    }
    return source->type().check_binding(link.key, link.arguments.view());
  }

  Exchange* find_exchange(VirtualHost& host, const std::string& name) {
    const VirtualHost* real = broker_.find_host(host.name());
    if (Exchange* existing = real != nullptr ? real->find_exchange(name) : nullptr) return existing;
    std::unique_ptr<Exchange>& stand_in = exchanges_[{host.name(), name}];
    for (const StandardExchange& standard : standard_exchanges) {
      if (!stand_in && name == standard.name) stand_in = host.trial_exchange(standard.definition());
    }
    return stand_in.get();
  }

  [[nodiscard]] const QueueDefinition* find_queue(const VirtualHost& host, const std::string& name) const {
    const VirtualHost* real = broker_.find_host(host.name());
    if (const Queue* existing = real != nullptr ? real->find_queue(name) : nullptr) return &existing->definition();
    const auto found = queues_.find({host.name(), name});
    return found != queues_.end() ? &found->second : nullptr;
  }

  Broker& broker_;
  std::set<std::string> users_;
  std::map<std::string, std::unique_ptr<VirtualHost>> stand_in_hosts_;
  std::map<Name, std::unique_ptr<Exchange>> exchanges_;
  std::map<Name, QueueDefinition> queues_;
};

void import_users(Broker& broker, const Document& document) {
  std::set<std::string> changed;
  for (const auto& [place, host, account] : document.users) {
    User& user = broker.users().find_or_add(account.name);
    user.password = account.password;
    user.tags = account.tags;
    user.limits = account.limits;
    changed.insert(user.name);
  }
  for (const auto& [place, host, grant] : document.permissions) {
    broker.users().find_or_add(grant.user).permit(host, grant.patterns);
    changed.insert(grant.user);
  }
  for (const std::string& name : changed) broker.services().catalog.add(broker.users().find_or_add(name));
}

void import_policies(Broker& broker, const Document& document) {
  std::map<std::string, std::vector<Policy>> by_host;
  for (const auto& [place, host, policy] : document.policies) by_host[host].push_back(policy);
  for (auto& [host, policies] : by_host) broker.find_host(host)->put_policies(std::move(policies));
}

void import_topology(Broker& broker, const Document& document) {
  for (const auto& [place, host_name, exchange] : document.exchanges) {
    VirtualHost& host = *broker.find_host(host_name);
    if (host.find_exchange(exchange.name) == nullptr) host.add_exchange(exchange);
  }
  for (const auto& [place, host_name, queue] : document.queues) {
    VirtualHost& host = *broker.find_host(host_name);
    if (host.find_queue(queue.name) == nullptr) host.add_queue(with_type(queue, host), nullptr);
  }
  for (const auto& [place, host_name, link] : document.bindings) {
    const VirtualHost& host = *broker.find_host(host_name);
    Destination& destination = link.to_queue ? static_cast<Destination&>(*host.find_queue(link.destination))
                                             : *host.find_exchange(link.destination);
    VirtualHost::bind(*host.find_exchange(link.source), destination, link.key, link.arguments.view());
    broker.services().followups.run();
  }
}

}  // namespace

void import_definitions(Broker& broker, const DefinitionsDocument& document) {
  Rehearsal(broker).run(document);
  for (const auto& entry : document.hosts) broker.put_host(entry.value);
  import_users(broker, document);
  import_policies(broker, document);
  import_topology(broker, document);
  for (const UnusedDefinition& unused : document.unused) broker.put_unused(unused);
}

}  // namespace leveret
