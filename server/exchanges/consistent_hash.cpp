#include "server/exchanges/consistent_hash.h"

#include <algorithm>
#include <boost/crc.hpp>
#include <cmath>
#include <string>

#include "common/numbers.h"
#include "server/topology/definitions.h"

namespace leveret {
namespace {

// Unlike std::hash, this hash is the same in every build, so an upgrade moves no key.
std::uint64_t stable_hash(std::string_view bytes) {
  boost::crc_optimal<64, 0x42F0E1EBA9EA3693, ~std::uint64_t{0}, 0, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return crc.checksum();
}

// Maps `bits` to a number evenly spread strictly between 0 and 1. The constants are SplitMix64's.
double draw(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EB;
  return (static_cast<double>((bits ^ (bits >> 31U)) >> 12U) + 0.5) * 0x1p-52;
}

std::optional<std::int64_t> weight_of(std::string_view key) {
  if (key.starts_with('+')) key.remove_prefix(1);
  return parse_number<std::int64_t>(key);
}

}  // namespace

ConsistentHashExchange::ConsistentHashExchange(ExchangeHost& host)
    : header_(host.arguments().find("hash-header")), property_name_(host.arguments().find("hash-property")) {
  const auto name = host.arguments()["hash-property"].as_text();
  if (name == "correlation_id") property_ = protocol::Property::correlation_id;
  if (name == "message_id") property_ = protocol::Property::message_id;
  if (name == "timestamp") property_ = protocol::Property::timestamp;
}

void ConsistentHashExchange::bind(const Binding& binding) {
  binding.position = candidates_.size();
  // The product keeps a destination's seed from cancelling the hash of a key that is also its name.
  const std::uint64_t seed = stable_hash(binding.destination.name()) * 0x9E3779B97F4A7C15;
  candidates_.push_back({&binding, seed, static_cast<double>(weight_of(binding.key).value_or(1))});
}

void ConsistentHashExchange::unbind(const Binding& binding) {
  candidates_.back().binding->position = binding.position;
  candidates_[binding.position] = candidates_.back();
  candidates_.pop_back();
}

void ConsistentHashExchange::route(std::string_view, const Message& message, Matches& out) const {
  const std::uint64_t hash = hash_of(message);
  const Binding* best = nullptr;
  double best_score = 0;
  for (const Candidate& candidate : candidates_) {
    const double score = candidate.weight / -std::log(draw(hash ^ candidate.seed));
    if (score <= best_score) continue;
    best = candidate.binding;
    best_score = score;
  }
  if (best != nullptr) out.push_back(best);
}

std::uint64_t ConsistentHashExchange::hash_of(const Message& message) const {
  if (property_) return stable_hash(protocol::Properties::of(message.properties())[*property_]);
  if (!header_) return stable_hash(message.routing_key());
  const protocol::FieldValue value = protocol::Properties::of(message.properties()).headers()[header_->payload];
  // Clients send the same number in different widths, so an integer is hashed as text.
  const auto number = value.as_integer();
  return number ? stable_hash(std::to_string(*number)) : stable_hash(value.payload);
}

protocol::MaybeError ConsistentHashExchange::check_declaration() const {
  constexpr auto code = protocol::ReplyCode::precondition_failed;
  if (header_ && property_name_) return refuse(code, "hash-header and hash-property are mutually exclusive");
  if (header_ && !header_->as_text())
    return wrong_argument_type("hash-header", header_->type, "a consistent-hash exchange");
  if (property_name_ && !property_)
    return refuse(code, "Unsupported property: {}", property_name_->as_text().value_or("not text"));
  return std::nullopt;
}

protocol::MaybeError ConsistentHashExchange::check_binding(std::string_view key, protocol::TableView) const {
  constexpr auto code = protocol::ReplyCode::precondition_failed;
  const auto weight = weight_of(key);
  if (!weight) return refuse(code, R"(The binding key must be an integer: <<"{}">>)", key);
  if (*weight < 1) return refuse(code, "The binding key must be greater than 0");
  return std::nullopt;
}

}  // namespace leveret
