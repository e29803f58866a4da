#pragma once

#include <string_view>

// Each aborts, or lets a sanitizer do so, on input that shows a fault.
namespace leveret::fuzz {

void frames(std::string_view input);
void table(std::string_view input);
void connection(std::string_view input);
void mqtt_packets(std::string_view input);
void mqtt_connection(std::string_view input);

}  // namespace leveret::fuzz
