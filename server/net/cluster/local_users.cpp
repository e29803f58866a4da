#include "server/net/cluster/local_users.h"

#include "server/definitions/import.h"
#include "server/definitions/load_definitions.h"
#include "server/definitions/scratch_broker.h"

namespace leveret {

// What the file refers to may be among the stored data, so then only an election can check more than its syntax.
void LocalUsers::read_definitions(const Options& options, bool has_data) {
  ScratchBroker scratch(options.limits);
  if (has_data) {
    std::ignore = prepare_import(scratch.broker(), options, false);
    return;
  }
  load_definitions(scratch.broker(), options);
  of_first_start_ = std::make_shared<Users>(scratch.broker().users());
}

void LocalUsers::add_stored(const storage::Key& key, std::string_view record) {
  Catalog::restore_user(*stored_at_start_, key, record);
}

void LocalUsers::find(DirectoryDisk& disk, const cluster::Replica& replica, const std::string& name,
                      std::function<void(std::shared_ptr<const Users>)> done) const {
  if (!replica.has_data()) return done(of_first_start_);
  if (!replica.is_open()) return done(stored_at_start_);
  const auto found = std::make_shared<Users>();
  const auto read = [&disk, name, found] {
    disk.snapshot()->scan(storage::KeyRange::of(storage::Space::user),
                          [&](const storage::Key& key, std::string_view record) {
                            if (Catalog::name_of_user(key, record) == name) Catalog::restore_user(*found, key, record);
                            return found->empty();
                          });
  };
  disk.run_aside({read, [found, done = std::move(done)](const auto& failure) { done(failure ? nullptr : found); }});
}

}  // namespace leveret
