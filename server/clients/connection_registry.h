#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

namespace leveret {

class ClientConnection;

// The open connections of every protocol.
class ConnectionRegistry {
 public:
  // A name and an id. The name alone is not unique: a client may reset its socket and reconnect from the same port
  // before the broker, which is not reading from the old socket, notices.
  using Key = std::pair<std::string, std::uint64_t>;

  // Connections that share a name are ordered oldest first.
  [[nodiscard]] const std::map<Key, ClientConnection*>& all() const { return connections_; }

  [[nodiscard]] Key add(std::string name, ClientConnection& connection) {
    return connections_.emplace(Key(std::move(name), ++last_id_), &connection).first->first;
  }
  void remove(const Key& key) { connections_.erase(key); }

 private:
  std::map<Key, ClientConnection*> connections_;
  std::uint64_t last_id_ = 0;
};

}  // namespace leveret
