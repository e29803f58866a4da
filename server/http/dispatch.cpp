#include "server/http/dispatch.h"

namespace leveret::http {
namespace {

Task run_handler(Call& call, const Route& route) {
  if (const auto* at_once = std::get_if<0>(&route.handler)) {
    (*at_once)(call);
  } else {
    co_await std::get<1>(route.handler)(call);
  }
}

}  // namespace

// A read or a refusal by a deposed leader could be out of date, so in a cluster those wait too.
Task dispatch(Call& call, const Route& route) {
  if (!call.uses_broker) co_return co_await run_handler(call, route);
  call.resume();
  call.awaits_leadership = route.scope == Route::leader;
  if (route.method == Verb::put) co_await call.await_earlier_jobs();
  if (route.method != Verb::get) call.response.result(Status::no_content);
  std::exception_ptr refusal;
  try {
    co_await run_handler(call, route);
  } catch (const Failure& failure) {
    if (failure.status == Status::service_unavailable) throw;
    refusal = std::current_exception();
  }
  if (call.has_released_socket()) co_return;
  if (route.method != Verb::get && !call.changes_nothing && !refusal) {
    co_await call.await_sync();
  } else if (call.awaits_leadership) {
    co_await call.await_leadership();
  }
  if (refusal) std::rethrow_exception(refusal);
}

}  // namespace leveret::http
