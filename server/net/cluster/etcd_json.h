#pragma once

#include <boost/json/value.hpp>
#include <string>

#include "server/cluster/etcd.h"

// The JSON of etcd's v3 gateway. It gives keys and values in base64 and 64-bit numbers as text, and leaves out every
// field that is zero. The readers throw std::exception if an answer has another form.
namespace leveret::etcd_json {

[[nodiscard]] boost::json::object all_keys_with(const std::string& prefix);
// Whether or not the conditions hold, the transaction ends by reading every key with the prefix.
[[nodiscard]] boost::json::object write_transaction(const cluster::Etcd::Transaction& transaction,
                                                    const std::string& prefix);
[[nodiscard]] cluster::Etcd::Outcome read_outcome(const boost::json::value& answer, const std::string& prefix);
[[nodiscard]] std::int64_t read_number(const boost::json::value& object, std::string_view field);
// Returns the message of an error, or "" if the answer is none.
[[nodiscard]] std::string read_error(const boost::json::value& answer);

}  // namespace leveret::etcd_json
