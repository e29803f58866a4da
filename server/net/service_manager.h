#pragma once

// Tells systemd how the service stands, over the socket that NOTIFY_SOCKET names. Without that variable these do
// nothing, and a failure is only logged.
namespace leveret::service_manager {

void report_ready();
// To be followed by report_ready().
void report_reloading();
void report_stopping();

}  // namespace leveret::service_manager
