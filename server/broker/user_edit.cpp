#include "server/broker/user_edit.h"

#include "server/broker/broker.h"

namespace leveret {

using protocol::FieldWriter;

UserEdit::~UserEdit() {
  if (!is_changed_) return;
  broker_.catalog().add(user_);
  for (RightsWatcher& watcher : user_.watchers) watcher.on_rights_changed();
}

void UserEdit::emit(std::string_view key, std::string_view name_header, const auto& fill) {
  is_changed_ = true;
  broker_.events().emit(key, EventSink::Weight::change,
                        [&](FieldWriter& out) { fill(out.name(name_header).text(user_.name)); });
}

void UserEdit::set_account(const PasswordHash& password, const std::vector<std::string>& tags) {
  const bool is_new = user_.id == 0;
  if (is_new) {
    emit("user.created", "name", [](FieldWriter&) {});
  } else if (password.bytes != user_.password.bytes || password.algorithm != user_.password.algorithm) {
    emit(password.bytes.empty() ? "user.password.cleared" : "user.password.changed", "name", [](FieldWriter&) {});
  }
  if (is_new || tags != user_.tags)
    emit("user.tags.set", "name", [&](FieldWriter& out) { out.name("tags").texts(tags); });
  user_.password = password;
  user_.tags = tags;
}

void UserEdit::set_limits(const TenantLimits& limits) {
  const TenantLimits before = std::exchange(user_.limits, limits);
  const auto announce = [&](const char* key, const TenantLimits& with, const auto& is_listed) {
    const auto listed = protocol::Table::build([&](FieldWriter& out) {
      for (const protocol::Field& limit : with.view()) {
        if (is_listed(limit)) out.copy(limit);
      }
    });
    if (listed.view().empty()) return;
    emit(key, "username", [&](FieldWriter& out) {
      out.name("name").text("limits");
      for (const protocol::Field& limit : listed.view()) out.copy(limit);
    });
  };
  announce("user.limits.set", limits,
           [&](const protocol::Field& limit) { return !equivalent(limit.value, before.view()[limit.name]); });
  announce("user.limits.cleared", before,
           [&](const protocol::Field& limit) { return !limits.view().find(limit.name); });
}

void UserEdit::permit(const std::string& host, const Permissions::Patterns& patterns) {
  const auto old = user_.permissions.find(host);
  if (old != user_.permissions.end() &&
      std::ranges::equal(old->second->patterns(), patterns, {}, &Pattern::text, &Pattern::text))
    return;
  user_.permit(host, patterns);
  emit("permission.created", "user", [&](FieldWriter& out) {
    out.name("vhost").text(host);
    for (std::size_t right = 0; right < right_names.size(); ++right)
      out.name(right_names.at(right)).text(patterns.at(right).text());
  });
}

void UserEdit::permit_topics(const std::string& host, const std::string& exchange, const TopicPermission& permission) {
  const std::string& write = permission.text(Right::write);
  const std::string& read = permission.text(Right::read);
  const TopicPermission* old = user_.topic_permission(host, exchange);
  if (old != nullptr && old->has_same_texts(permission)) return;
  user_.topic_permissions[host].insert_or_assign(exchange, permission);
  emit("topic.permission.created", "user", [&](FieldWriter& out) {
    out.name("vhost").text(host).name("exchange").text(exchange).name("write").text(write).name("read").text(read);
  });
}

bool UserEdit::revoke(const std::string& host) {
  if (!user_.revoke(host)) return false;
  emit("permission.deleted", "user", [&](FieldWriter& out) { out.name("vhost").text(host); });
  return true;
}

bool UserEdit::revoke_topics(const std::string& host, const std::string* exchange) {
  const auto in_host = user_.topic_permissions.find(host);
  if (in_host == user_.topic_permissions.end()) return false;
  if (exchange != nullptr && in_host->second.erase(*exchange) == 0) return false;
  if (exchange == nullptr || in_host->second.empty()) user_.topic_permissions.erase(in_host);
  emit("topic.permission.deleted", "user", [&](FieldWriter& out) {
    out.name("vhost").text(host);
    if (exchange != nullptr) out.name("exchange").text(*exchange);
  });
  return true;
}

}  // namespace leveret
