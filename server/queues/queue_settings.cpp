#include "server/queues/queue_settings.h"

#include "server/broker/definitions.h"

namespace leveret {
namespace {

// Reads arguments, and remembers the first that is wrong, in RabbitMQ's words.
class ArgumentReader {
 public:
  ArgumentReader(protocol::TableView arguments, std::string_view subject) : arguments_(arguments), subject_(subject) {}

  template <typename T>
  void count(std::string_view name, T& setting, bool may_be_zero = true) {
    const auto value = arguments_.find(name);
    if (!value) return;
    const auto number = value->as_integer();
    if (!number) return reject(name, fmt::format(R"("expected integer, got {}")", type_name(value->type)));
    if (*number < 0) return reject(name, fmt::format("{{value_negative,{}}}", *number));
    if (*number == 0 && !may_be_zero) return reject(name, "{value_zero,0}");
    setting = static_cast<T>(*number);
  }

  std::optional<std::string> name(std::string_view name) {
    const auto value = arguments_.find(name);
    if (!value) return std::nullopt;
    const auto text = value->as_text();
    if (!text) {
      if (!error_) error_ = wrong_argument_type(name, value->type, subject_);
    } else if (text->size() > protocol::max_short_string) {
      reject(name, "longer than 255 bytes");
    } else {
      return std::string(*text);
    }
    return std::nullopt;
  }

  void reject(std::string_view name, std::string_view cause) {
    if (error_) return;
    error_ = refuse(protocol::ReplyCode::precondition_failed, "invalid arg '{}' for {}: {}", name, subject_, cause);
  }
  [[nodiscard]] const protocol::MaybeError& error() const { return error_; }

 private:
  protocol::TableView arguments_;
  std::string_view subject_;
  protocol::MaybeError error_;
};

QueueSettings read_settings(ArgumentReader& read) {
  QueueSettings settings;
  read.count("x-expires", settings.expires, false);
  read.count("x-message-ttl", settings.message_ttl);
  read.count("x-max-length", settings.max_length);
  read.count("x-max-length-bytes", settings.max_length_bytes);

  auto exchange = read.name("x-dead-letter-exchange");
  auto routing_key = read.name("x-dead-letter-routing-key");
  if (exchange) {
    settings.dead_letter = {std::move(*exchange), std::move(routing_key)};
  } else if (routing_key) {
    read.reject("x-dead-letter-routing-key", "routing_key_but_no_dlx_defined");
  }

  const std::string overflow = read.name("x-overflow").value_or("drop-head");
  if (overflow == "reject-publish") {
    settings.overflow = Overflow::reject_publish;
  } else if (overflow == "reject-publish-dlx") {
    settings.overflow = Overflow::reject_publish_dlx;
  } else if (overflow != "drop-head") {
    read.reject("x-overflow", "invalid_overflow");
  }

  if (const auto type = read.name("x-queue-type"); type && type != "classic") {
    read.reject("x-queue-type", fmt::format(R"("unsupported queue type '{}'")", *type));
  }
  return settings;
}

}  // namespace

QueueSettings QueueSettings::of(protocol::TableView arguments) {
  ArgumentReader reader(arguments, "");
  return read_settings(reader);
}

protocol::MaybeError QueueSettings::check(protocol::TableView arguments, std::string_view subject) {
  ArgumentReader reader(arguments, subject);
  read_settings(reader);
  return reader.error();
}

}  // namespace leveret
