#pragma once

#include <boost/asio/async_result.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <functional>
#include <memory>

namespace leveret::http {

// Calls `start` with a callback, and returns what that is given. The caller never resumes from within the callback.
template <typename T>
[[nodiscard]] boost::asio::awaitable<T> await_callback(std::function<void(std::function<void(T)>)> start) {
  const auto initiate = [start = std::move(start)](auto handler) {
    start([shared = std::make_shared<decltype(handler)>(std::move(handler))](T value) {
      boost::asio::post(boost::asio::get_associated_executor(*shared),
                        [shared, value = std::move(value)]() mutable { (*shared)(std::move(value)); });
    });
  };
  return boost::asio::async_initiate<decltype(boost::asio::use_awaitable), void(T)>(initiate,
                                                                                    boost::asio::use_awaitable);
}

}  // namespace leveret::http
