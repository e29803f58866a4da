#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "server/base/limits.h"
#include "server/base/log.h"
#include "server/config/cluster_options.h"
#include "storage/rocks_database.h"

namespace leveret {

struct TlsOptions {
  std::string certificate_file;  // Empty for no TLS.
  std::string key_file;
  std::string client_authority_file;
  bool requires_client_certificate = false;
};

struct MqttOptions {
  std::optional<std::uint16_t> port;
  std::optional<std::uint16_t> tls_port;
  std::string exchange = "amq.mqtt";

  [[nodiscard]] bool is_on() const { return port || tls_port; }
};

struct Options {
  enum class Task : std::uint8_t { serve, check_config, repair };

  Task task = Task::serve;
  std::filesystem::path data_directory = "leveret-data";
  std::filesystem::path backup_directory;
  std::string bind_address = "127.0.0.1";
  std::uint16_t amqp_port = 5672;
  std::uint16_t amqps_port = 5671;
  std::uint16_t http_port = 15672;
  std::optional<std::uint16_t> https_port;
  MqttOptions mqtt;
  std::vector<std::string> cors_origins;  // Each is "*", or an origin in the form that a browser sends.
  TlsOptions tls;
  bool tls_only = false;
  std::string definitions_file;
  std::string default_user = "guest";
  std::string default_password = "guest";
  bool default_user_was_given = false;  // True if --default-user or --default-password was given.
  bool allows_remote_guest = false;
  std::string anonymous_user;  // Empty if every client must give a name.
  std::uint32_t io_threads = 0;
  std::size_t memory_limit = 0;
  std::size_t disk_free_limit = 50U << 20U;
  log::Format log_format = log::Format::text;
  log::Level log_level = log::Level::info;
  Limits limits;
  storage::DatabaseOptions database;
  std::optional<ClusterOptions> cluster;  // Nullopt for a standalone broker.
};

// What --help or --version asked for.
struct TextToPrint {
  std::string text;
};

// The command line wins over LEVERET_* variables, and those over the configuration file.
// Throws std::runtime_error, with one line that names what is wrong.
[[nodiscard]] std::variant<Options, TextToPrint> parse_options(int argc, const char* const* argv);

}  // namespace leveret
