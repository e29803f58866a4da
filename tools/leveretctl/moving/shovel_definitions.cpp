#include "tools/leveretctl/moving/shovel_definitions.h"

#include <algorithm>
#include <boost/url/parse.hpp>
#include <fmt/format.h>
#include <map>
#include <set>

#include "tools/leveretctl/fields.h"
#include "tools/leveretctl/moving/headers.h"
#include "tools/leveretctl/moving/members.h"

namespace leveret::ctl {
namespace {

// The fields of one shovel. Most have an older name too, without their "src-" or "dest-".
class ShovelFields {
 public:
  explicit ShovelFields(const json::value& value) : value_(value) {
    if (!value.is_object()) throw std::runtime_error("value: expected an object");
  }

  const json::value& operator[](std::string_view name) {
    const std::string_view older =
        name.substr(name.starts_with("src-") || name.starts_with("dest-") ? name.find('-') + 1 : 0);
    read_.emplace(name);
    read_.emplace(older);
    return member(value_, value_.get_object().contains(name) ? name : older);
  }

  std::optional<std::string> text(std::string_view name) {
    const json::value& value = (*this)[name];
    if (value.is_null()) return std::nullopt;
    if (!value.is_string() || value.get_string().size() > 255) fail(name, "text of up to 255 bytes");
    return plain_text(value);
  }

  // RabbitMQ writes an empty object as an empty list.
  json::object table(std::string_view name) {
    const json::value& value = (*this)[name];
    if (value.is_object()) return value.get_object();
    if (!value.is_null() && value != json::array()) fail(name, "an object");
    return {};
  }

  [[nodiscard]] std::vector<std::string> unread() const {
    std::vector<std::string> names;
    for (const auto& field : value_.get_object()) {
      if (!read_.contains(field.key())) names.emplace_back(field.key());
    }
    return names;
  }

  [[noreturn]] static void fail(std::string_view name, std::string_view expected) {
    throw std::runtime_error(fmt::format("{}: expected {}", name, expected));
  }

 private:
  const json::value& value_;
  std::set<std::string> read_;
};

// The local broker's login is never sent to a host that the file names.
Address address_in(const std::string& uri, std::string_view field, const Address& local) {
  Address address = Address().overridden_by(uri, field);
  address.tls.authorities = local.tls.authorities;
  if (address.protocol != Address::Protocol::amqp) ShovelFields::fail(field, "an amqp:// or amqps:// URI");
  const boost::urls::url_view url = boost::urls::parse_uri(uri).value();
  if (url.encoded_host().empty()) {
    Address here = local;
    here.vhost = address.vhost;
    if (url.has_password()) std::tie(here.user, here.password) = std::tie(address.user, address.password);
    return here;
  }
  for (const auto& parameter : url.params()) {
    if (parameter.key == "cacertfile") address.tls.authorities = parameter.value;
    if (parameter.key == "certfile") address.tls.certificate = parameter.value;
    if (parameter.key == "keyfile") address.tls.key = parameter.value;
  }
  return address;
}

std::vector<Address> brokers_in(ShovelFields& fields, const std::string& end, const Address& local) {
  if (const std::string protocol = fields.text(end + "-protocol").value_or("amqp091");
      protocol != "amqp091" && protocol != "local")
    ShovelFields::fail(end + "-protocol", fmt::format("amqp091, not {}", protocol));
  const std::string name = end + "-uri";
  const json::value& uris = fields[name];
  std::vector<Address> brokers;
  for (const json::value& uri : uris.is_string() ? std::span(&uris, 1) : items_of(uris))
    brokers.push_back(address_in(plain_text(uri), name, local));
  if (brokers.empty()) ShovelFields::fail(name, "a URI, or a list of them");
  return brokers;
}

Source source_in(ShovelFields& fields, const Address& local) {
  Source source{.brokers = brokers_in(fields, "src", local), .exchange = fields.text("src-exchange")};
  const auto queue = fields.text("src-queue");
  if (queue.has_value() == source.exchange.has_value()) ShovelFields::fail("src-queue", "either this or src-exchange");
  if (queue) {
    source.queue = *queue;
    if (fields["src-predeclared"] != true) source.queue_arguments = fields.table("src-queue-args");
  } else {
    source.keys = {fields.text("src-exchange-key").value_or("")};
    source.use_own_queue();
  }
  for (const auto& argument : fields.table("src-consumer-args")) {
    if (argument.key() != stream_offset_field) ShovelFields::fail("src-consumer-args", "only x-stream-offset");
    source.stream_start = StreamStart{argument.value()};
  }
  if (const json::value& prefetch = fields["src-prefetch-count"]; !prefetch.is_null()) {
    if (!prefetch.is_int64() || prefetch.get_int64() < 0) ShovelFields::fail("src-prefetch-count", "a whole number");
    if (prefetch != 0) source.prefetch = std::min<std::uint64_t>(prefetch.to_number<std::uint64_t>(), 65535);
  }
  const json::value& end = fields["src-delete-after"];
  source.is_backlog_only = end == "queue-length";
  if (end.is_int64() && end.get_int64() >= 0) {
    source.most_messages = end.to_number<std::uint64_t>();
  } else if (!end.is_null() && end != "never" && !source.is_backlog_only) {
    ShovelFields::fail("src-delete-after", "never, queue-length or a whole number");
  }
  return source;
}

Target target_in(ShovelFields& fields, const Address& local) {
  Target target{.brokers = brokers_in(fields, "dest", local),
                .kind = Target::Kind::exchange,
                .name = fields.text("dest-exchange"),
                .key = fields.text("dest-exchange-key")};
  const auto queue = fields.text("dest-queue");
  if (!queue) return target;
  if (target.name) ShovelFields::fail("dest-queue", "either this or dest-exchange");
  target.kind = Target::Kind::queue;
  target.name = queue;
  if (fields["dest-predeclared"] != true) target.queue_arguments = fields.table("dest-queue-args");
  return target;
}

void overwrite_properties(RawMessage& message, std::string_view encoded_overrides) {
  Properties properties = Properties::of(message.properties);
  const Properties overrides = Properties::of(encoded_overrides);
  for (std::uint8_t index = 0; index <= static_cast<std::uint8_t>(Property::cluster_id); ++index) {
    if (const Property property{index}; overrides.has(property)) properties.set(property, overrides[property]);
  }
  message.properties = encoded(properties);
}

// As on RabbitMQ, the header has a table for each shovel that the message has been through, the latest first.
void add_forward_header(RawMessage& message, const std::map<std::string, std::string>& facts) {
  set_header(message.properties, "x-shovelled", [&](FieldWriter& field) {
    field.array([&] {
      field.table([&] {
        for (const auto& [name, text] : facts) field.name(name).text(text);
      });
      for (const auto& earlier : header_of(message, "x-shovelled").as_array().value_or(protocol::ArrayView()))
        field.copy(earlier);
    });
  });
}

std::function<void(RawMessage&)> amendments_in(ShovelFields& fields, const json::value& parameter) {
  const json::object given = fields.table("dest-publish-properties");
  std::string overrides;
  try {
    overrides = encode_properties(given);
  } catch (const std::exception&) {
    ShovelFields::fail("dest-publish-properties", "a message's properties");
  }
  std::map<std::string, std::string> facts;
  if (fields["dest-add-forward-headers"] == true) {
    facts = {{"shovelled-by", "leveretctl"},
             {"shovel-type", "dynamic"},
             {"shovel-name", text_member(parameter, "name")},
             {"shovel-vhost", text_member(parameter, "vhost")}};
    for (const char* name :
         {"src-queue", "src-exchange", "src-exchange-key", "dest-queue", "dest-exchange", "dest-exchange-key"}) {
      if (const auto text = fields.text(name)) facts[name] = *text;
    }
  }
  return [overrides, facts, adds_time = fields["dest-add-timestamp-header"] == true](RawMessage& message) {
    overwrite_properties(message, overrides);
    if (!facts.empty()) add_forward_header(message, facts);
    if (adds_time)
      set_header(message.properties, "x-shovelled-timestamp",
                 [](FieldWriter& field) { field.integer(std::time(nullptr)); });
  };
}

Shovel shovel_in(const json::value& parameter, const Address& local) {
  const std::string name = text_member(parameter, "name");
  try {
    ShovelFields fields(member(parameter, "value"));
    Shovel shovel{name, source_in(fields, local), target_in(fields, local), amendments_in(fields, parameter)};
    // Every shovel waits for confirms, and chooses its own pauses.
    for (const char* ignored : {"ack-mode", "reconnect-delay"}) std::ignore = fields[ignored];
    for (const std::string& field : fields.unread()) report(fmt::format("shovel '{}': {} is not used", name, field));
    return shovel;
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("shovel '{}': {}", name, error.what()));
  }
}

}  // namespace

std::vector<Shovel> shovels_in(const json::object& definitions, const Address& local,
                               const std::optional<std::string>& vhost, const std::vector<std::string>& names) {
  std::vector<Shovel> shovels;
  if (const json::value* parameters = definitions.if_contains("parameters")) {
    for (const json::value& parameter : items_of(*parameters)) {
      const std::string host = text_member(parameter, "vhost");
      if (member(parameter, "component") == "shovel" && (!vhost || host.empty() || host == vhost) &&
          (names.empty() || std::ranges::count(names, text_member(parameter, "name")) > 0))
        shovels.push_back(shovel_in(parameter, local));
    }
  }
  for (const std::string& name : names) {
    if (std::ranges::count(shovels, name, &Shovel::name) == 0)
      throw std::runtime_error(fmt::format("the definitions have no shovel '{}'", name));
  }
  if (shovels.empty()) throw std::runtime_error("the definitions have no shovels");
  return shovels;
}

}  // namespace leveret::ctl
