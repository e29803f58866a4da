#include "tools/leveretctl/moving/target.h"

#include <fmt/format.h>

#include "tools/leveretctl/moving/headers.h"

namespace leveret::ctl {
namespace {

constexpr std::string_view original_address_header = "x-leveret-original-address";

}  // namespace

bool Target::needs_original_address(const RawMessage& message) const {
  return kind == Kind::queue && (!message.exchange.empty() || message.routing_key != name ||
                                 Properties::of(message.properties).headers().find("CC"));
}

Target::Publication Target::publication_of(const RawMessage& message, const Address& broker, bool keeps_address) const {
  // A cache returns a mandatory message that it keeps, if nothing is bound.
  Publication publication{
      {name.value_or(message.exchange), key.value_or(message.routing_key), kind != Kind::cache && !drops_unroutable},
      message.properties};
  if (kind == Kind::queue) publication.destination = {"", name.value_or(""), true};
  std::string& properties = publication.properties;
  if (!impersonates && foreign_user_id(message, broker)) {
    Properties anonymous = Properties::of(message.properties);
    anonymous.erase(Property::user_id);
    properties = encoded(anonymous);
  }
  // Whoever published the message must not choose an address through this user's tag.
  remove_headers(properties, {original_address_header, "BCC"});
  if (keeps_address && needs_original_address(message)) {
    // The broker takes out a table that has only the address. An empty BCC, which it also removes, keeps an empty one.
    if (const Properties given = Properties::of(properties); given.has(Property::headers) && given.headers().empty())
      set_header(properties, "BCC", [](FieldWriter& field) { field.array([] {}); });
    set_header(properties, original_address_header, [&](FieldWriter& field) {
      field.array([&] { field.text(message.exchange).text(message.routing_key); });
    });
  } else if (!follows_cc) {
    rename_header(properties, "CC", "x-original-cc");
  }
  return publication;
}

std::optional<std::string_view> foreign_user_id(const RawMessage& message, const Address& broker) {
  const Properties properties = Properties::of(message.properties);
  if (!properties.has(Property::user_id) || properties[Property::user_id] == broker.user) return std::nullopt;
  return properties[Property::user_id];
}

std::string impersonator_advice(const Address& broker) {
  return fmt::format("give user '{}' at {} the impersonator tag, or pass --no-impersonate to do without", broker.user,
                     broker.host_and_port());
}

}  // namespace leveret::ctl
