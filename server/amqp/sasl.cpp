#include "server/amqp/sasl.h"

#include <optional>

namespace leveret::sasl {
namespace {

// A PLAIN response has an identity to act as, the user, and the password, separated by zero bytes.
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
std::optional<Credentials> read_credentials(const ConnectionContext& connection, std::string_view mechanism,
                                            std::string_view response) {
  if (mechanism == "PLAIN") return read_plain(response);
  if (mechanism == "AMQPLAIN") return read_amqplain(response);
  if (mechanism == "EXTERNAL") return Credentials{connection.transport.certificate_name(), std::nullopt};
  if (mechanism == "ANONYMOUS" && !connection.amqp.anonymous_user.empty()) {
    return Credentials{connection.amqp.anonymous_user, std::nullopt};
  }
  return std::nullopt;
}

}  // namespace

std::string offered_mechanisms(const ConnectionContext& connection) {
  std::string names = "PLAIN AMQPLAIN";
  // py-amqp prefers EXTERNAL to the password that it was given, so an offer that must fail would shut it out.
  if (connection.broker.users().find(connection.transport.certificate_name())) names += " EXTERNAL";
  if (!connection.amqp.anonymous_user.empty()) names += " ANONYMOUS";
  return names;
}

protocol::MaybeError Login::attempt(std::string_view mechanism, std::string_view response) {
  using protocol::ReplyCode;
  const std::optional<Credentials> credentials = read_credentials(connection_, mechanism, response);
  if (!credentials) return refuse(ReplyCode::command_invalid, "unknown authentication mechanism '{}'", mechanism);
  const auto refused = [&](std::string_view hint) {
    return refuse(ReplyCode::access_refused, "Login was refused using authentication mechanism {}. {}", mechanism,
                  hint);
  };

  const TimePoint now = connection_.broker.now();
  const std::optional<TimePoint> turn = attempt_.take_turn(credentials->user, now);
  if (!turn) return refused("Too many logins from this address have failed.");
  if (*turn > now) {
    connection_.held_until = *turn;
    connection_.frame_is_unfinished = true;
    return std::nullopt;
  }

  connection_.mechanism = mechanism;
  const std::string_view protocol = connection_.outbox.uses_old_dialect() ? "AMQP 0-8" : "AMQP 0-9-1";
  const SignInResult result = log_in(connection_, attempt_, *credentials, protocol);
  if (result.user) return std::nullopt;
  if (result.is_remote_guest) return refused("User 'guest' can only connect via localhost.");
  return refused("For details see the broker logfile.");
}

}  // namespace leveret::sasl
