#include "server/definitions/parse.h"

#include <algorithm>
#include <boost/json/stream_parser.hpp>
#include <charconv>
#include <fmt/format.h>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "common/text_file.h"
#include "server/definitions/parameters.h"
#include "server/exchanges/built_in.h"

namespace leveret {
namespace {

constexpr std::size_t most_warnings = 100;

std::string needed_name(JsonEntry& entry) {
  std::string name = entry.name("name");
  if (name.empty()) entry.reject("name", "empty");
  return name;
}

// RabbitMQ named no algorithm before 3.6, when it had only MD5. The length of a hash tells MD5 from SHA-256.
PasswordHash read_unnamed_hash(JsonEntry& entry, std::string_view base64) {
  for (const char* algorithm : {"sha256", "md5"}) {
    if (const auto hash = PasswordHash::decode(algorithm, base64)) return *hash;
  }
  entry.reject("password_hash", "not the base64 of a salted sha256 or md5 hash, and no hashing_algorithm is named");
  return {};
}

PasswordHash read_password(JsonEntry& entry) {
  const std::string named = entry.text("hashing_algorithm", "");
  if (entry.find("password") != nullptr) return PasswordHash::of(entry.text("password"));
  const std::string base64 = entry.text("password_hash", "");
  if (named.empty()) return read_unnamed_hash(entry, base64);
  for (const char* algorithm : {"sha256", "sha512", "md5"}) {
    if (named != fmt::format("rabbit_password_hashing_{}", algorithm)) continue;
    const auto hash = PasswordHash::decode(algorithm, base64);
    if (!hash) entry.reject("password_hash", fmt::format("not the base64 of a salted {} hash", algorithm));
    return hash.value_or(PasswordHash());
  }
  entry.reject("hashing_algorithm", "expected rabbit_password_hashing_ and then sha256, sha512 or md5");
  return {};
}

class DocumentReader {
 public:
  explicit DocumentReader(const boost::json::value& root) : root_(root, "", &document_.errors) {}

  DefinitionsDocument read() && {
    root_.ignore({"rabbit_version", "rabbitmq_version", "product_name", "product_version", "rabbitmq_definition_format",
                  "original_cluster_name", "explanation"});
    only_host_ = root_.name("original_vhost_name", "/");
    if (root_.find("original_vhost_name") != nullptr) {
      document_.hosts.push_back({"original_vhost_name", "", read_host(root_, only_host_)});
      add_limits_beside_host(root_, only_host_);
    }
    read_section("vhosts", &DocumentReader::add_host);
    read_section("users", &DocumentReader::add_user);
    read_section("permissions", &DocumentReader::add_grant);
    read_section("policies", &DocumentReader::add_policy);
    read_section("exchanges", &DocumentReader::add_exchange);
    read_section("queues", &DocumentReader::add_queue);
    read_section("bindings", &DocumentReader::add_binding);
    read_section("topic_permissions", &DocumentReader::add_topic_grant);
    read_section("parameters", &DocumentReader::add_parameter);
    read_section("global_parameters", &DocumentReader::add_global_parameter);
    for (const std::string& part : root_.unread()) warn("{}: not used by Leveret", part);
    if (unlisted_warnings_ > 0) document_.warnings.push_back(fmt::format("and {} more warnings", unlisted_warnings_));
    return std::move(document_);
  }

 private:
  // A field that many entries have gets one warning.
  void read_section(std::string_view section, void (DocumentReader::*add_entry)(JsonEntry&)) {
    std::map<std::string, std::pair<std::string, std::size_t>> unused;
    for (JsonEntry& entry : root_.entries(section)) {
      (this->*add_entry)(entry);
      for (const std::string& field : entry.unread())
        ++unused.try_emplace(field, entry.place(), 0).first->second.second;
    }
    for (const auto& [field, found] : unused) {
      warn("{}.{}: not used by Leveret{}", found.first, field,
           found.second > 1 ? fmt::format(", nor in {} more", found.second - 1) : "");
    }
  }

  template <typename... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) {
    if (document_.warnings.size() < most_warnings) {
      document_.warnings.push_back(abridged(fmt::format(format, std::forward<Args>(args)...)));
    } else {
      ++unlisted_warnings_;
    }
  }

  template <typename T>
  void add(std::vector<DefinitionsDocument::Entry<T>>& section, JsonEntry& entry, T value) {
    section.push_back({entry.place(), entry.name("vhost", only_host_), std::move(value), entry.has_error()});
  }

  // Reserved names are skipped, because the broker makes those objects itself or they were private to a connection.
  bool skips(JsonEntry& entry, bool is_reserved, std::string_view name) {
    if (!is_reserved) return false;
    warn("{}: skipped, because the name '{}' is reserved", entry.place(), name);
    entry.ignore({"vhost"});
    return true;
  }

  // Exports give some of a virtual host's fields twice: beside the name, and under "metadata".
  static HostDefinition read_host(JsonEntry& entry, std::string name) {
    JsonEntry metadata = entry.entry("metadata");
    HostDefinition host{std::move(name),
                        entry.text("default_queue_type", metadata.text("default_queue_type", "classic")),
                        entry.text("description", metadata.text("description", "")), entry.words("tags")};
    if (host.tags.empty()) host.tags = metadata.words("tags");
    if (is_queue_type(host.default_queue_type)) return host;
    if (!host.default_queue_type.empty() && host.default_queue_type != "undefined")
      entry.reject("default_queue_type", "expected classic, quorum or stream");
    host.default_queue_type = "classic";
    return host;
  }

  void add_host(JsonEntry& entry) {
    document_.hosts.push_back({entry.place(), "", read_host(entry, needed_name(entry))});
    add_limits_beside_host(entry, document_.hosts.back().value.name);
  }

  TenantLimits read_limits(JsonEntry& entry, std::string_view field, std::span<const std::string_view> known) {
    const protocol::Table limits = entry.settings(field);
    for (const protocol::Field& limit : limits.view()) {
      if (std::ranges::count(known, limit.name) == 0) {
        warn("{}.{}.{}: not used by Leveret", entry.place(), field, limit.name);
      } else if (!limit.value.as_integer()) {
        entry.reject(fmt::format("{}.{}", field, limit.name), "expected a whole number");
      }
    }
    return TenantLimits(limits.view());
  }

  // Some exports repeat the limits here, and older ones have a list, which adds nothing to the parameter.
  void add_limits_beside_host(JsonEntry& entry, const std::string& host) {
    const boost::json::value* limits = entry.find("limits");
    if (limits != nullptr && limits->is_object() && !limits->get_object().empty())
      document_.host_limits.push_back({entry.place(), host, read_limits(entry, "limits", TenantLimits::of_host)});
  }

  void add_user(JsonEntry& entry) {
    document_.users.push_back({entry.place(), "", {needed_name(entry), read_password(entry), entry.words("tags")}});
    DefinitionsDocument::Account& account = document_.users.back().value;
    if (const auto* plain = entry.find("password"); plain != nullptr && plain->is_string())
      account.plain_password = plain->get_string();
    if (entry.find("limits") != nullptr) account.limits = read_limits(entry, "limits", TenantLimits::of_user);
    if (account.password.algorithm == "md5" && !account.password.bytes.empty())
      warn("{}.password_hash: MD5 is weak; set a new password for user '{}'", entry.place(), account.name);
  }

  void add_grant(JsonEntry& entry) {
    add(document_.permissions, entry,
        {entry.name("user"), {entry.pattern("configure"), entry.pattern("write"), entry.pattern("read")}});
  }

  void add_topic_grant(JsonEntry& entry) {
    std::string user = entry.name("user");
    TopicPermission permission(entry.text("write"), entry.text("read"), user, entry.name("vhost", only_host_));
    for (const Right right : {Right::write, Right::read}) {
      if (!permission.error(right).empty())
        entry.reject(right_names.at(static_cast<std::size_t>(right)),
                     "not a regular expression: " + permission.error(right));
    }
    add(document_.topic_permissions, entry, {std::move(user), entry.name("exchange"), std::move(permission)});
  }

  void add_parameter(JsonEntry& entry) {
    const std::string component = entry.text("component", "");
    if (component == operator_policy_component) return add_operator_policy(entry);
    if (component != limits_component) return keep(entry, entry.text("vhost", only_host_), component);
    entry.ignore({"name"});
    add(document_.host_limits, entry, read_limits(entry, "value", TenantLimits::of_host));
  }

  void add_global_parameter(JsonEntry& entry) { keep(entry, "", ""); }

  // The warning is given however many came before it, since a site may count on its shovels or its federation.
  void keep(JsonEntry& entry, std::string host, const std::string& component) {
    const auto [section, identity] = ParameterName{host, component, entry.text("name", "")}.key();
    if (sections_kept_.insert(section).second) document_.warnings.push_back(section + ": not used by Leveret");
    document_.parameters.push_back({section, identity, std::move(host), "", entry.serialized()});
    for (const std::string& field : entry.unread()) entry.ignore({field});
  }

  static Policy read_whole_policy(JsonEntry& entry, std::string name) {
    Policy policy = read_policy(entry, std::move(name));
    if (entry.find("definition") == nullptr) entry.reject("definition", "missing");
    return policy;
  }

  void add_operator_policy(JsonEntry& entry) {
    JsonEntry value = entry.entry("value");
    Policy policy = read_whole_policy(value, needed_name(entry));
    policy.kind = Policy::Kind::operators;
    policy.definition = protocol::Table::build([&](protocol::FieldWriter& out) {
      for (const protocol::Field& key : policy.definition.view()) {
        if (!Policy::is_operator_key(key.name)) {
          warn("{}.definition.{}: left out, since an operator policy cannot have it", value.place(), key.name);
          continue;
        }
        if (!Policy::uses(key.name)) warn("{}.definition.{}: not used by Leveret", value.place(), key.name);
        out.copy(key);
      }
    });
    add(document_.policies, entry, std::move(policy));
    document_.policies.back().has_error |= value.has_error();
  }

  void add_policy(JsonEntry& entry) {
    Policy policy = read_whole_policy(entry, needed_name(entry));
    for (const protocol::Field& key : policy.definition.view()) {
      if (!Policy::uses(key.name) && !is_exchange_policy_key(key.name))
        warn("{}.definition.{}: not used by Leveret", entry.place(), key.name);
    }
    add(document_.policies, entry, std::move(policy));
  }

  void add_exchange(JsonEntry& entry) {
    ExchangeDefinition exchange{entry.name("name"),
                                entry.name("type"),
                                entry.flag("durable", true),
                                entry.flag("auto_delete", false),
                                entry.flag("internal", false),
                                entry.settings("arguments")};
    if (skips(entry, exchange.name.empty() || exchange.name.starts_with("amq."), exchange.name)) return;
    add(document_.exchanges, entry, std::move(exchange));
  }

  void add_queue(JsonEntry& entry) {
    QueueDefinition queue{needed_name(entry),
                          entry.flag("durable", true),
                          entry.flag("auto_delete", false),
                          entry.settings("arguments"),
                          false,
                          entry.text("type", "")};
    if (skips(entry, queue.name.starts_with("amq."), queue.name)) return;
    add(document_.queues, entry, std::move(queue));
  }

  void add_binding(JsonEntry& entry) {
    const std::string kind = entry.text("destination_type");
    if (kind != "queue" && kind != "exchange") entry.reject("destination_type", "expected queue or exchange");
    DefinitionsDocument::Link link{entry.name("source"), entry.name("destination"), kind == "queue",
                                   entry.name("routing_key", ""), entry.table("arguments")};
    if (link.destination.empty()) entry.reject("destination", "empty");
    if (skips(entry, link.source.empty(), link.source)) return;
    if (skips(entry, link.to_queue && link.destination.starts_with("amq."), link.destination)) return;
    add(document_.bindings, entry, std::move(link));
  }

  DefinitionsDocument document_;
  JsonEntry root_;
  std::string only_host_;  // The virtual host of entries that name none, as in the export of one host.
  std::set<std::string> sections_kept_;
  std::size_t unlisted_warnings_ = 0;
};

// Boost refuses half of a surrogate pair, so those that stand for bytes are replaced first.
std::string with_bytes_unescaped(std::string_view text) {
  const auto code_at = [&](std::size_t offset) {
    unsigned code = 0;
    const std::string_view escape = text.substr(offset, 6);
    if (escape.size() == 6 && escape[1] == 'u') std::from_chars(&escape[2], escape.data() + escape.size(), code, 16);
    return code;
  };
  std::string bytes;
  for (std::size_t found = 0; (found = text.find('\\')) != std::string_view::npos;) {
    const unsigned code = code_at(found);
    const bool is_byte = code >= 0xDC80 && code <= 0xDCFF;
    const bool starts_pair = code >= 0xD800 && code < 0xDC00;
    const std::size_t end = std::min(text.size(), found + (starts_pair ? 12 : 2));
    bytes += text.substr(0, is_byte ? found : end);
    if (is_byte) bytes += static_cast<char>(code & 0xFFU);
    text.remove_prefix(is_byte ? found + 6 : end);
  }
  return bytes += text;
}

}  // namespace

boost::json::value parse_json(std::string_view text, bool takes_any_bytes, std::size_t most_depth) {
  const std::string unescaped = takes_any_bytes ? with_bytes_unescaped(text) : "";
  if (takes_any_bytes) text = unescaped;
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  boost::json::parse_options options;
  options.max_depth = most_depth;
  options.allow_invalid_utf8 = takes_any_bytes;
  boost::json::stream_parser parser({}, options);
  boost::system::error_code error;
  const std::string_view before = text.substr(0, parser.write(text.data(), text.size(), error));
  if (!error) parser.finish(error);
  if (!error) return parser.release();
  if (text.find('\0') != std::string_view::npos) throw InvalidDefinitions("not UTF-8 text");
  const std::string cause = error == boost::json::error::too_deep
                                ? fmt::format("nested deeper than the limit of {}", most_depth)
                                : "not valid JSON: " + error.message();
  throw InvalidDefinitions(fmt::format("line {}, column {}: {}", std::ranges::count(before, '\n') + 1,
                                       before.size() - before.rfind('\n'), cause));
}

Policy read_policy(JsonEntry& entry, std::string name) {
  Policy policy{std::move(name), entry.pattern("pattern"), entry.text("apply-to", "all"), entry.integer("priority", 0),
                entry.settings("definition")};
  if (std::ranges::count(Policy::targets, policy.apply_to) == 0) {
    entry.reject("apply-to", fmt::format("expected one of {}", fmt::join(Policy::targets, ", ")));
  }
  return policy;
}

DefinitionsDocument read_definitions(const boost::json::value& document) { return DocumentReader(document).read(); }

DefinitionsDocument parse_definitions(std::string_view text) {
  return read_definitions(parse_json(text, false, most_definitions_depth));
}

}  // namespace leveret
