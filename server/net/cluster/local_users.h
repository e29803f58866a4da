#pragma once

#include <functional>
#include <memory>

#include "server/access/users.h"
#include "server/cluster/replica.h"
#include "server/config/options.h"
#include "server/net/cluster/directory_disk.h"

namespace leveret {

// The users as this node's own copy has them, for the requests that it answers without a broker.
class LocalUsers {
 public:
  // Until the copy has data, the users are those of a first start. Also checks the definitions file, which an election
  // would otherwise be the first to read. Throws InvalidDefinitions.
  void read_definitions(const Options& options, bool has_data);

  // Call this with each stored user that is read before the database is opened.
  void add_stored(const storage::Key& key, std::string_view record);

  // Passes on a list that has the named user if there is one, or null if the disk cannot be read.
  void find(DirectoryDisk& disk, const cluster::Replica& replica, const std::string& name,
            std::function<void(std::shared_ptr<const Users>)> done) const;

 private:
  std::shared_ptr<Users> of_first_start_;
  std::shared_ptr<Users> stored_at_start_ = std::make_shared<Users>();
};

}  // namespace leveret
