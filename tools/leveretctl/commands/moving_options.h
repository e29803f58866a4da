#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "tools/leveretctl/commands/commands.h"
#include "tools/leveretctl/moving/queue_reader.h"
#include "tools/leveretctl/times.h"

namespace leveret::ctl {

// A broker other than the one in --uri, whose login and client certificate are not sent to it.
struct OtherBrokerOptions {
  std::string uri;
  TlsFiles tls;

  CLI::Option* add_to(CLI::App& app, const std::string& name, const std::string& variable, const std::string& help) {
    CLI::Option* option = app.add_option(name, uri, help)->envname(variable)->type_name("URL");
    app.add_option(name + "-tls-ca", tls.authorities, "Its authorities, in place of --tls-ca")->type_name("FILE");
    CLI::Option* certificate =
        app.add_option(name + "-tls-cert", tls.certificate, "A client certificate for it")->type_name("FILE");
    app.add_option(name + "-tls-key", tls.key, "That certificate's key")->type_name("FILE")->needs(certificate);
    return option;
  }

  [[nodiscard]] Context context(const Context& common, const std::string& option_name) const {
    TlsFiles files = tls;
    if (files.authorities.empty()) files.authorities = common.tls.authorities;
    return Context(uri, option_name, files, common);
  }
};

// What the commands that move messages have in common.
struct MovingOptions {
  std::uint64_t prefetch = usual_prefetch;
  std::chrono::milliseconds timeout = std::chrono::seconds(30);
  bool is_anonymous = false;

  void add_identity_option(CLI::App& app) {
    app.add_flag("--no-impersonate", is_anonymous,
                 "Do without the impersonator tag: drop other users' user_id, and give a queue's name as the key");
  }
  void add_timeout_option(CLI::App& app) {
    add_parsed(app, "--timeout", timeout, parse_duration,
               "Give up on a backlog when nothing has moved for this long; 30s if left out, and 0 for never")
        ->type_name("DURATION");
  }
  CLI::Option* add_prefetch_option(CLI::App& app) {
    return add_parsed(app, "--prefetch", prefetch, parse_count<1, 65535>,
                      "How many may be in flight, and so be repeated after a failure; 1000 if left out")
        ->type_name("N");
  }

  [[nodiscard]] std::optional<std::chrono::milliseconds> idle_timeout() const {
    return timeout.count() == 0 ? std::nullopt : std::optional(timeout);
  }
};

}  // namespace leveret::ctl
