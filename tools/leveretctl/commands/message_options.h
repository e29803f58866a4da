#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/leveretctl/commands/commands.h"
#include "tools/leveretctl/fields.h"
#include "tools/leveretctl/times.h"

namespace leveret::ctl {

// What the commands that publish let a user say of a message.
struct MessageOptions {
  std::vector<std::string> headers;
  std::map<std::string, std::string> texts;
  std::optional<std::chrono::milliseconds> expiration;
  std::optional<std::uint64_t> priority;
  bool transient = false;

  void add_to(CLI::App& app) {
    add_assignments(app, "-H,--header", headers, "A header; a value that is JSON has that type");
    for (std::string name : {"content-type", "message-id", "correlation-id", "reply-to"}) {
      const std::string option = "--" + name;
      std::ranges::replace(name, '-', '_');
      app.add_option_function<std::string>(
          option, [this, name](const std::string& value) { texts[name] = value; }, "The property of that name");
    }
    add_parsed(app, "--ttl", expiration, parse_duration, "How long it lasts, such as 500ms or 2h")
        ->type_name("DURATION");
    add_parsed(app, "--priority", priority, parse_count<0, 255>, "From 0 to 255")->type_name("N");
    app.add_flag("--transient", transient, "It need not survive a restart");
  }

  [[nodiscard]] json::object properties(json::object more_headers = {}) const {
    json::object all = json::value_from(texts).as_object();
    all["delivery_mode"] = transient ? 1 : 2;
    if (expiration) all["expiration"] = std::to_string(expiration->count());
    if (priority) all["priority"] = *priority;
    for (const auto& header : parse_assignments(headers)) more_headers.insert(header);
    if (!more_headers.empty()) all["headers"] = std::move(more_headers);
    return all;
  }
};

}  // namespace leveret::ctl
