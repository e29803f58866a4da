#pragma once

#include <map>
#include <set>

#include "server/broker/broker.h"
#include "server/definitions/document.h"

namespace leveret {

// What a document defines, by name. It points into the document.
struct DocumentIndex {
  using Name = std::pair<std::string_view, std::string_view>;  // A virtual host, and a name in it.
  template <typename T>
  using FirstEntries = std::map<Name, const DefinitionsDocument::Entry<T>*>;

  DocumentIndex() = default;
  explicit DocumentIndex(const DefinitionsDocument& document);

  std::map<std::string_view, const HostDefinition*> hosts;
  std::set<std::string_view> users;
  FirstEntries<ExchangeDefinition> exchanges;
  FirstEntries<QueueDefinition> queues;
};

// Checks the values that the policy gives to queues and to exchanges.
[[nodiscard]] protocol::MaybeError check_policy(const Policy& policy, const VirtualHost& host);

// Tells whether an entry could be imported into the broker as it is now, once what is `expected` had been added. It
// changes nothing, and must not outlive a slice.
class EntryCheck {
 public:
  EntryCheck(Broker& broker, const DocumentIndex& expected, const std::string& host);

  template <typename T>
  [[nodiscard]] protocol::MaybeError of(const T& value) {
    return host_ != nullptr ? check(value) : missing(fmt::format("vhost '{}'", host_name_));
  }

 private:
  [[nodiscard]] static protocol::ProtocolError missing(const std::string& subject);

  [[nodiscard]] protocol::MaybeError check(const DefinitionsDocument::Grant& grant) const {
    return check_user(grant.user);
  }
  [[nodiscard]] protocol::MaybeError check(const DefinitionsDocument::TopicGrant& grant) const {
    return check_user(grant.user);
  }
  [[nodiscard]] static protocol::MaybeError check(const TenantLimits&) { return std::nullopt; }
  [[nodiscard]] protocol::MaybeError check(const Policy& policy) const { return check_policy(policy, *host_); }
  [[nodiscard]] protocol::MaybeError check(const ExchangeDefinition& exchange);
  [[nodiscard]] protocol::MaybeError check(const QueueDefinition& stated) const;
  [[nodiscard]] protocol::MaybeError check(const DefinitionsDocument::Link& link);

  [[nodiscard]] protocol::MaybeError check_user(const std::string& name) const;
  [[nodiscard]] bool has_queue(const std::string& name) const;
  [[nodiscard]] bool has_exchange(const std::string& name) const;
  // Returns the existing exchange, or a dry-run copy of an expected exchange. Returns null if there is neither, or the
  // expected exchange has an error.
  [[nodiscard]] Exchange* find_exchange(const std::string& name);

  Broker& broker_;
  const DocumentIndex& expected_;
  const std::string& host_name_;
  VirtualHost* real_host_;
  std::optional<VirtualHost> dry_run_host_;
  VirtualHost* host_;  // Points to `dry_run_host_` if that is set, and otherwise equals `real_host_`.
  std::unique_ptr<Exchange> dry_run_exchange_;
};

// Returns the definition with the queue type that it would have in `host`.
[[nodiscard]] QueueDefinition with_type(QueueDefinition queue, const VirtualHost& host);

}  // namespace leveret
