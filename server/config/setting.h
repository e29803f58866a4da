#pragma once

#include <CLI/CLI.hpp>
#include <cstdint>
#include <string>

// A setting is an option that a LEVERET_* variable or the configuration file may give too.
namespace leveret {

[[nodiscard]] std::string variable_for(const std::string& name);

void add_switch(CLI::App& app, const std::string& name, bool& value, const char* help);

template <typename T>
CLI::Option* add_setting(CLI::App& app, const std::string& name, T& value, const char* kind, const char* help) {
  return app.add_option("--" + name, value, help)
      ->envname(variable_for(name))
      ->type_name(kind)
      ->capture_default_str()
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
      ->check([](const std::string& text) { return text.empty() ? "needs a value" : ""; });
}

// Pass these to Option::transform(). They rewrite the value, because CLI11 would read a leading zero as octal.
[[nodiscard]] CLI::Validator decimal(const char* what, std::uint32_t least, std::uint32_t most);
[[nodiscard]] inline CLI::Validator port_number() { return decimal("a port number", 0, UINT16_MAX); }

}  // namespace leveret
