#pragma once

#include <memory>
#include <optional>
#include <string>

#include "server/base/lifetime.h"
#include "server/cluster/context.h"

namespace leveret::cluster {

// Follows the leader of one term: it keeps a link open, writes what comes, and says when that is synced. The node
// destroys it on learning of any other term, after which that leader gets no more answers.
class Follower {
 public:
  // Requires that the view names another node as leader.
  Follower(Context& context, ElectedLeader leader);

  [[nodiscard]] Term term() const { return term_; }
  [[nodiscard]] const ElectedLeader& leader() const { return leader_; }
  // Returns the leader's latest report, or nullopt while there is no link.
  [[nodiscard]] const std::optional<Report>& report() const { return report_; }
  // Returns why there is no link, or "".
  [[nodiscard]] const std::string& problem() const { return problem_; }
  // Whether the leader has not been heard for a whole lease.
  [[nodiscard]] bool is_cut_off() const { return context_.now - heard_at_ > context_.settings.lease; }

  void tick();

 private:
  void connect();
  void handle(Message message);
  void append(Append append);
  void apply(Piece piece);
  void take(Report report);
  void answer(const Message& message);
  void disconnect(const std::string& cause);

  Context& context_;
  ClusterId cluster_;
  Term term_;
  ElectedLeader leader_;
  std::unique_ptr<Link> link_;
  std::optional<Report> report_;
  std::string problem_;
  std::uint64_t bytes_received_ = 0;
  Milliseconds heard_at_;
  Milliseconds connected_at_{};
  Milliseconds retry_at_{};
  Milliseconds retry_delay_ = tick_interval;
  bool has_closed_relays_ = false;
  Lifetime lifetime_;
};

}  // namespace leveret::cluster
