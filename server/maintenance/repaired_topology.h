#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "protocol/field_writer.h"
#include "storage/store.h"

namespace leveret {

// Makes salvaged users and topology fit together again. Of two records for one name the newer stays, a virtual host or
// standard exchange that is lost is made anew, and a binding that lacks an end is dropped.
class RepairedTopology {
 public:
  // Syncs its changes, and adds a line to `faults` for each change.
  RepairedTopology(storage::Store& store, std::vector<std::string>& faults);

  [[nodiscard]] bool has_owner(storage::Id id) const { return owners_.contains(id); }
  // Names a queue or exchange for the operator.
  [[nodiscard]] std::string describe_owner(storage::Id id) const;
  // Returns the queue for messages that cannot go back to `owner`. It is made on first use, in a separate virtual host,
  // since it is not known who may read the messages.
  [[nodiscard]] storage::Id lost_and_found(storage::Id owner, std::string_view type = "classic");

 private:
  // The strings are the virtual host and the name.
  using Identity = std::tuple<storage::Space, std::string, std::string>;

  struct Known {
    storage::Id id = 0;
    bool replaced_another = false;
  };

  [[nodiscard]] static Identity identity_of(storage::Space space, protocol::TableView record);
  [[nodiscard]] static std::string describe(const Identity& identity);
  void keep_newest(storage::Space space);
  // Adds the missing records of the named virtual hosts and their standard exchanges, and returns what it added.
  std::vector<Identity> complete_hosts(const std::set<std::string>& names);
  void drop_orphaned_bindings();

  storage::Store& store_;
  std::vector<std::string>& faults_;
  std::map<Identity, Known> known_;
  std::set<std::string> named_hosts_;
  std::map<storage::Id, Identity> owners_;
  bool has_users_ = false;
};

}  // namespace leveret
