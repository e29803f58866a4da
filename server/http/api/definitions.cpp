#include <boost/algorithm/string/erase.hpp>
#include <boost/asio/post.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/value_from.hpp>

#include "common/version.h"
#include "server/base/log.h"
#include "server/definitions/import.h"
#include "server/definitions/parse.h"
#include "server/http/api/definition_json.h"
#include "server/http/api/handlers.h"
#include "server/http/json_text.h"
#include "server/http/walks.h"

namespace leveret::http {
namespace {

// Writes an export: of the whole broker, or of the virtual host in the path, whose entries then do not name it.
class Export {
 public:
  explicit Export(Call& call) : call_(call), is_whole_(!call.target.has("vhost")) {
    json::object head{{"rabbit_version", rabbitmq_version},
                      {"rabbitmq_version", rabbitmq_version},
                      {"product_name", "Leveret"},
                      {"product_version", version},
                      {"rabbitmq_definition_format", is_whole_ ? "cluster" : "single_virtual_host"}};
    if (is_whole_) {
      head["original_cluster_name"] = call.node.name;
    } else {
      const json::object host = definition_json(call.host().definition());
      head.insert({{"original_vhost_name", host.at("name")},
                   {"description", host.at("description")},
                   {"metadata", host.at("metadata")},
                   {"limits", to_json(call.host().quota().limits().view())}});
    }
    call.write_json(head);
    call.response.body().pop_back();
  }

  [[nodiscard]] bool is_whole() const { return is_whole_; }

  void start(std::string_view section) {
    call_.write(fmt::format(R"({},"{}":[)", std::exchange(has_section_, true) ? "]" : "", section));
    has_entry_ = false;
  }

  void add(json::object entry) {
    if (!is_whole_) entry.erase("vhost");
    call_.write(std::exchange(has_entry_, true) ? ",\n" : "\n");
    call_.write_json(entry);
  }

  void add(std::vector<json::object> entries) {
    for (json::object& entry : entries) add(std::move(entry));
  }

  // Adds the stored entries of `section` that belong to no existing virtual host, or are not its parameters.
  void add_other_stored(std::string_view section) {
    for (const auto& [key, stored] : call_.broker().parameters()) {
      if (stored.section == section && (section != "parameters" || call_.broker().find_host(stored.host) == nullptr))
        add(definition_json(stored));
    }
  }

  void finish() { call_.write("]}\n"); }

 private:
  Call& call_;
  bool is_whole_;
  bool has_section_ = false;
  bool has_entry_ = false;
};

// Transient queues and exchanges are exported too, as on RabbitMQ, except queues that an import could not declare.
bool is_exported(const Destination& destination) {
  if (destination.kind() == Destination::Kind::exchange) return true;
  return !static_cast<const Queue&>(destination).definition().exclusive && !destination.name().starts_with("amq.");
}

// As RabbitMQ does, assigns every entry to `host`, whichever virtual host it names, and drops broker-wide sections.
void confine(json::object& document, const std::string& host) {
  for (const char* section : {"users", "vhosts", "permissions", "topic_permissions", "global_parameters",
                              "original_vhost_name", "description", "metadata", "limits"})
    document.erase(section);
  for (auto& section : document) {
    if (!section.value().is_array()) continue;
    for (json::value& entry : section.value().get_array()) {
      if (entry.is_object()) entry.get_object()["vhost"] = host;
    }
  }
}

// Frees an Import on the helper thread, because freeing a large document takes longer than many turns.
struct FreeOnHelper {
  Node* node;

  void operator()(Import* import) const {
    std::unique_ptr<Import> owned(import);
    if (node->helper) boost::asio::post(*node->helper, [finished = std::move(owned)] {});
  }
};

Task run_in_slices(Call& call, Import& import) {
  const std::function<bool()> is_over = [&call] { return call.is_turn_over(); };
  try {
    while (!import.run_slice(is_over)) {
      if (import.is_ahead_of_disk()) {
        co_await call.await_sync();
      } else {
        co_await call.pause();
      }
    }
  } catch (const Failure& failure) {
    throw unavailable(fmt::format("the import is unfinished, and may be sent again: {}", failure.what()));
  }
}

}  // namespace

Task export_definitions(Call& call) {
  const Names hosts = call.host_names();
  Export out(call);
  if (out.is_whole()) {
    out.start("vhosts");
    for (const auto& host : call.broker().hosts()) out.add(definition_json(host.second->definition()));
    out.start("users");
    co_await each_user(call, [&](const User& user) { out.add(definition_json(user)); });
    out.start("permissions");
    co_await each_user(call, [&](const User& user) { out.add(permissions_json(user)); });
    out.start("topic_permissions");
    co_await each_user(call, [&](const User& user) { out.add(topic_permissions_json(user)); });
    out.add_other_stored("topic_permissions");
    out.start("global_parameters");
    out.add_other_stored("global_parameters");
  }
  out.start("parameters");
  if (out.is_whole()) out.add_other_stored("parameters");
  for (const std::string& name : call.host_names())
    out.add(parameters_json(call.broker(), *call.broker().find_host(name)));
  out.start("policies");
  for (const std::string& name : call.host_names()) {
    const VirtualHost& host = *call.broker().find_host(name);
    for (const Policy& policy : host.policies().all()) out.add(definition_json(host, policy));
  }
  out.start("queues");
  co_await each_queue(call, hosts, [&](const Queue& queue) {
    if (is_exported(queue)) out.add(definition_json(queue));
  });
  out.start("exchanges");
  co_await each_exchange(call, hosts, [&](const Exchange& exchange) {
    if (!exchange.is_default() && !exchange.name().starts_with("amq.")) out.add(definition_json(exchange));
  });
  out.start("bindings");
  co_await each_binding(call, hosts, [&](const Binding& binding) {
    if (is_exported(binding.destination)) out.add(definition_json(binding));
  });
  out.finish();
}

Task import_posted_definitions(Call& call) {
  const std::string host = call.target.has("vhost") ? call.host().name() : "";
  const Import::Settings settings{call.user->name, call.target.strict_flag("dry_run")};
  call.changes_nothing = settings.is_dry_run;
  std::unique_ptr<Import, FreeOnHelper> import(nullptr, {&call.node});
  co_await call.run_on_helper([&] {
    json::value document =
        parse_json(std::exchange(call.body, {}), call.invalid_bytes() == InvalidBytes::escaped, most_definitions_depth);
    if (!host.empty() && document.is_object()) confine(document.get_object(), host);
    import.reset(new Import(call.broker(), read_definitions(document), settings));
  });
  co_await call.await_earlier_jobs();
  co_await run_in_slices(call, *import);
  const std::vector<std::string>& warnings = import->document().warnings;
  if (settings.is_dry_run || call.target.flag("warnings"))
    call.reply(json::object({{"warnings", json::value_from(warnings)}}));
  if (settings.is_dry_run) co_return;
  for (const std::string& warning : warnings) log::peer_warning("definitions from {}: {}", call.peer.address, warning);
}

void import_entry(Call& call, std::string_view section) {
  json::object document;
  document[section].emplace_array().emplace_back(call.document());
  DefinitionsDocument definitions = read_definitions(document);
  if (!definitions.users.empty()) {
    for (const std::string& warning : definitions.warnings)
      log::peer_warning("user from {}: {}", call.peer.address, warning);
  }
  try {
    import_definitions(call.broker(), std::move(definitions));
  } catch (const InvalidDefinitions& error) {
    std::string causes = error.what();
    for (const char* end : {".value.", ".", ": "}) boost::erase_all(causes, fmt::format("{}[0]{}", section, end));
    throw bad_request("{}", causes);
  }
}

}  // namespace leveret::http
