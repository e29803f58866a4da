#include "server/amqp/sasl.h"

#include <optional>

#include "server/base/log.h"

namespace leveret::sasl {
namespace {

struct Credentials {
  std::string user;
  std::optional<std::string_view> password;  // Absent if the mechanism needs none.
};

// An identity to act as, the user, and the password, with a zero byte between each.
Credentials read_plain(std::string_view response) {
  const std::size_t first = response.find('\0');
  const std::size_t second = first == std::string_view::npos ? first : response.find('\0', first + 1);
  if (second == std::string_view::npos) return {"", ""};
  return {std::string(response.substr(first + 1, second - first - 1)), response.substr(second + 1)};
}

Credentials read_amqplain(std::string_view response) {
  protocol::Reader reader(response);
  const protocol::TableView fields = protocol::read_bare_table(reader);
  return {std::string(fields["LOGIN"].as_text().value_or("")), fields["PASSWORD"].as_text().value_or("")};
}

// Returns nullopt for a mechanism that is unknown or turned off. EXTERNAL and ANONYMOUS ignore the response.
std::optional<Credentials> read_credentials(const Client& client, std::string_view mechanism,
                                            std::string_view response) {
  if (mechanism == "PLAIN") return read_plain(response);
  if (mechanism == "AMQPLAIN") return read_amqplain(response);
  if (mechanism == "EXTERNAL") return Credentials{client.transport.certificate_name(), std::nullopt};
  if (mechanism == "ANONYMOUS" && !client.roster.anonymous_user.empty()) {
    return Credentials{client.roster.anonymous_user, std::nullopt};
  }
  return std::nullopt;
}

std::string cause_of_failure(const Users& users, const Credentials& credentials) {
  if (!credentials.password) {
    if (credentials.user.empty()) return "it showed no verified certificate with a common name";
    return fmt::format("no user '{}'", credentials.user);
  }
  // An unknown name that came with a password is not logged, since the two may have been swapped.
  if (!users.find(credentials.user)) return "no such user";
  return fmt::format("{} password for user '{}'", credentials.password->empty() ? "empty" : "wrong", credentials.user);
}

}  // namespace

std::string offered_mechanisms(const Client& client) {
  std::string names = "PLAIN AMQPLAIN";
  // py-amqp prefers EXTERNAL to the password that it was given, so an offer that must fail would shut it out.
  if (client.broker.users().find(client.transport.certificate_name())) names += " EXTERNAL";
  if (!client.roster.anonymous_user.empty()) names += " ANONYMOUS";
  return names;
}

protocol::MaybeError log_in(Client& client, std::string_view mechanism, std::string_view response) {
  using protocol::ReplyCode;
  const std::optional<Credentials> credentials = read_credentials(client, mechanism, response);
  if (!credentials) return refuse(ReplyCode::command_invalid, "unknown authentication mechanism '{}'", mechanism);
  // This comes before the password, or a remote client could try out guest's.
  if (credentials->user == "guest" && !client.peer.admits_guest) {
    return refuse(ReplyCode::access_refused,
                  "Login was refused using authentication mechanism {}. User 'guest' can only connect via localhost.",
                  mechanism);
  }
  const Users& users = client.broker.users();
  client.user = credentials->password ? users.authenticate(credentials->user, *credentials->password)
                                      : users.find(credentials->user);
  if (client.user) return std::nullopt;
  log::peer_warning("login from {} failed: {}", client.peer.address, cause_of_failure(users, *credentials));
  return refuse(ReplyCode::access_refused,
                "Login was refused using authentication mechanism {}. For details see the broker logfile.", mechanism);
}

}  // namespace leveret::sasl
