#include "tools/leveretctl/tls.h"

#include <fmt/format.h>
#include <memory>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace leveret::ctl {
namespace {

struct TlsAttempt {
  std::optional<std::string> failure;  // The first, since others follow from it.
  bool awaits_server_hello = false;
  bool is_certificate_requested = false;
};

thread_local TlsAttempt tls_attempt;

// `otherwise` is for a file that could be opened.
bool refuse_file(const std::string& path, std::string_view otherwise) {
  const unsigned long error = ERR_peek_error();
  tls_attempt.failure = ERR_SYSTEM_ERROR(error) ? fmt::format("cannot read {}: {}", path,
                                                              std::generic_category().message(ERR_GET_REASON(error)))
                                                : fmt::format("{} {}", path, otherwise);
  ERR_clear_error();
  return false;
}

std::string verification_text(long result) {
  switch (result) {
    case X509_V_ERR_CERT_HAS_EXPIRED: return "its certificate has expired";
    case X509_V_ERR_CERT_NOT_YET_VALID: return "its certificate is not valid yet";
    case X509_V_ERR_IP_ADDRESS_MISMATCH: return wrong_host_text;
    default: return fmt::format("its certificate is not trusted ({})", X509_verify_cert_error_string(result));
  }
}

std::string alert_text(const SSL* connection, int alert) {
  // TLS 1.2 has no alert of its own for a missing certificate.
  if (tls_attempt.is_certificate_requested && SSL_get_certificate(connection) == nullptr &&
      (alert == SSL_AD_CERTIFICATE_REQUIRED || alert == SSL_AD_HANDSHAKE_FAILURE)) {
    return "it requires a client certificate";
  }
  switch (alert) {
    case SSL_AD_UNKNOWN_CA: return "it does not trust the client certificate";
    case SSL_AD_CERTIFICATE_EXPIRED: return "it says that the client certificate has expired";
    default: return fmt::format("it ends TLS with the alert '{}'", SSL_alert_desc_string_long(alert));
  }
}

void note_tls_event(const SSL* connection, int event, int value) {
  if (tls_attempt.failure) return;
  const OSSL_HANDSHAKE_STATE state = SSL_get_state(connection);
  tls_attempt.awaits_server_hello = state == TLS_ST_CW_CLNT_HELLO;
  tls_attempt.is_certificate_requested |= state == TLS_ST_CR_CERT_REQ;
  if (const long result = SSL_get_verify_result(connection); result != X509_V_OK) {
    tls_attempt.failure = verification_text(result);
  } else if (event == SSL_CB_READ_ALERT && value >> 8 == SSL3_AL_FATAL) {
    tls_attempt.failure = alert_text(connection, value & 0xFF);
  }
}

}  // namespace

bool prepare_tls(SSL_CTX* context, const TlsFiles& files) {
  tls_attempt = {};
  ERR_clear_error();
  SSL_CTX_set_info_callback(context, note_tls_event);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  if (!files.authorities.empty() && SSL_CTX_load_verify_file(context, files.authorities.c_str()) != 1)
    return refuse_file(files.authorities, "holds no PEM certificate");
  if (files.certificate.empty()) return true;

  // OpenSSL would otherwise ask the terminal for a passphrase at each connection.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
  const std::string& key = files.key.empty() ? files.certificate : files.key;
  // The key is loaded first, so that a key for another certificate is told apart from one that cannot be read.
  if (SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) != 1)
    return refuse_file(key, "holds no unencrypted PEM key");
  if (SSL_CTX_use_certificate_chain_file(context, files.certificate.c_str()) != 1)
    return refuse_file(files.certificate, "holds no usable PEM certificate");
  return SSL_CTX_check_private_key(context) == 1 || refuse_file(key, "is not the key of " + files.certificate);
}

void check_tls_files(const TlsFiles& files) {
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  if (!prepare_tls(context.get(), files)) throw std::runtime_error(take_tls_failure().value_or(""));
}

std::optional<std::string> take_tls_failure() {
  TlsAttempt attempt = std::exchange(tls_attempt, {});
  if (!attempt.failure && attempt.awaits_server_hello) return "it does not answer in TLS; is that a TLS port?";
  return std::move(attempt.failure);
}

}  // namespace leveret::ctl
