#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "server/http/call.h"

namespace leveret::http {

// The past samples that a query asks for with lengths_age and lengths_incr, or msg_rates_age and msg_rates_incr. Each
// function adds them to the "_details" of an object's figures, as the sums of the objects with those ids.
class SampleQuery {
 public:
  // Throws a Failure if the query is faulty.
  explicit SampleQuery(const Call& call);

  void add_lengths(json::object& depths, std::span<const storage::Id> ids) const;
  void add_traffic(json::object& message_stats, std::span<const storage::Id> ids) const;
  void add_flow(json::object& message_stats, storage::Id exchange) const;

 private:
  using Times = std::vector<TimePoint>;  // The latest first.
  using NamedFigure = std::pair<std::string_view, Sampler::Figure>;

  [[nodiscard]] Times times_asked(const Call& call, std::string_view prefix) const;
  void add(json::object& object, const Times& times, std::span<const storage::Id> ids,
           std::initializer_list<NamedFigure> figures) const;

  const Sampler& sampler_;
  Times lengths_;
  Times rates_;
};

}  // namespace leveret::http
