#pragma once

#include <boost/beast/http/status.hpp>
#include <ostream>
#include <stdexcept>
#include <string>

#include "protocol/error.h"

namespace leveret::http {

using Status = boost::beast::http::status;

// Ends a call with RabbitMQ's form of error. what() is its reason.
struct Failure : std::runtime_error {
  Failure(Status code, std::string name, const std::string& reason)
      : std::runtime_error(reason), status(code), error(std::move(name)) {}

  Status status;
  std::string error;
};

[[nodiscard]] inline Failure not_found() { return {Status::not_found, "Object Not Found", "Not Found"}; }
[[nodiscard]] inline Failure not_authorised(const std::string& reason) {
  return {Status::unauthorized, "not_authorised", reason};
}
[[nodiscard]] inline Failure unavailable(const std::string& reason) {
  return {Status::service_unavailable, "service_unavailable", reason};
}

template <typename... Args>
[[nodiscard]] Failure bad_request(fmt::format_string<Args...> why, Args&&... args) {
  return {Status::bad_request, "bad_request", fmt::format(why, std::forward<Args>(args)...)};
}

inline void require(const protocol::MaybeError& error) {
  if (!error) return;
  if (error->code == protocol::ReplyCode::access_refused) throw not_authorised(error->text);
  if (error->code == protocol::ReplyCode::not_found)
    throw Failure(Status::not_found, "not_found", std::string(error->cause()));
  throw bad_request("{}", error->cause());
}

template <typename T>
T& found(T* object) {
  if (object == nullptr) throw not_found();
  return *object;
}

}  // namespace leveret::http
