#pragma once

#include <fmt/format.h>
#include <string>
#include <utility>

#include "tools/leveretctl/delivery.h"

namespace leveret::ctl {

// Prints what one subscription to a cache is sent, with the revisions from which another could resume.
// Requires: the binding asks for an end marker, and the queue does not conflate.
class CacheEvents {
 public:
  CacheEvents(std::string exchange, bool as_json) : exchange_(std::move(exchange)), as_json_(as_json) {}

  [[nodiscard]] bool has_snapshot_ended() const { return has_snapshot_ended_; }

  [[nodiscard]] static bool is_marker(const Delivery& delivery) {
    return delivery.header("x-lvc-reset") == true || delivery.header("x-lvc-snapshot-end") == true;
  }

  void print(const Delivery& delivery) {
    if (delivery.is_only_routed()) return;
    // A cache that feeds this one sends markers too, and their revisions are its own.
    if (is_marker(delivery) && delivery.exchange != exchange_) return;
    const std::string_view event = event_of(delivery);
    if (is_marker(delivery)) has_snapshot_ended_ = event == "end";
    const json::value revision = event == "reset" ? json::value() : delivery.header("x-lvc-revision");
    // A snapshot is not in the order of revisions, so resuming from within one would skip changes.
    const json::value resume_from = has_snapshot_ended_ ? revision : json::value();
    if (as_json_) {
      json::object line = delivery.to_json();
      line.insert({{"event", event}, {"revision", revision}, {"resume_from", resume_from}});
      return print_line(serialize(line));
    }
    if (event == "reset") {
      print_line(event);
    } else if (event != "end") {
      print_line(fmt::format("{}\t{}\t{}{}", event, printable(plain_text(revision)), printable(delivery.routing_key),
                             event == "delete" ? "" : '\t' + printable(delivery.body)));
    }
    if (resume_from.is_number()) print_line("resume\t" + plain_text(resume_from));
  }

 private:
  [[nodiscard]] static std::string_view event_of(const Delivery& delivery) {
    if (delivery.header("x-lvc-reset") == true) return "reset";
    if (delivery.header("x-lvc-snapshot-end") == true) return "end";
    const json::value operation = delivery.header("x-lvc-op");
    if (operation == "delete") return "delete";
    return operation == "merge" ? "merge" : "set";
  }

  std::string exchange_;
  bool as_json_;
  bool has_snapshot_ended_ = false;
};

}  // namespace leveret::ctl
