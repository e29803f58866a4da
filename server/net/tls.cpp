#include "server/net/tls.h"

#include <algorithm>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <new>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdexcept>
#include <system_error>
#include <utility>
#include <vector>

#include "server/base/log.h"

namespace leveret {
namespace {

// The first error in OpenSSL's queue is the cause. The queue must be empty before the next call to OpenSSL.
std::string take_tls_error() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  if (ERR_GET_REASON(code) == ERR_R_INTERRUPTED_OR_CANCELLED) return "it needs a passphrase";
  if (ERR_GET_REASON(code) == SSL_R_NO_CERTIFICATE_ASSIGNED) return "it is of another algorithm than the certificate";
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "unknown error";
}

void require_loaded(int result, std::string_view what, const std::string& file) {
  if (result != 1) throw std::runtime_error(fmt::format("cannot use {} as {}: {}", file, what, take_tls_error()));
}

unsigned copy_shared_key(SSL* stream, const char*, unsigned char* out, unsigned room) {
  const auto& key = *static_cast<const std::string*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(stream)));
  if (key.size() > room) return 0;
  std::ranges::copy(key, out);
  return static_cast<unsigned>(key.size());
}

}  // namespace

TlsContext::TlsContext() : context_(SSL_CTX_new(TLS_method()), SSL_CTX_free) {
  SSL_CTX* context = context_.get();
  if (context == nullptr) throw std::runtime_error("cannot set up TLS: " + take_tls_error());
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  // AMQP's frames show a cut-off stream by themselves, and many clients just close the socket.
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context,
                   SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
  // AMQP connections are long, so resuming one would save little.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  // Without this callback, OpenSSL would ask for a key's passphrase at the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
}

void TlsContext::use_certificate(const std::string& certificate_file, const std::string& key_file) {
  SSL_CTX* context = context_.get();
  require_loaded(SSL_CTX_use_certificate_chain_file(context, certificate_file.c_str()), "a PEM certificate chain",
                 certificate_file);
  require_loaded(SSL_CTX_use_PrivateKey_file(context, key_file.c_str(), SSL_FILETYPE_PEM),
                 "the certificate's unencrypted PEM key", key_file);
  require_loaded(SSL_CTX_check_private_key(context), "the certificate's key", key_file);
  if (X509_cmp_current_time(X509_get0_notAfter(SSL_CTX_get0_certificate(context))) < 0) {
    log::warning("the certificate in {} has expired", certificate_file);
  }
}

TlsContext::TlsContext(const TlsOptions& options) : TlsContext() {
  SSL_CTX* context = context_.get();
  use_certificate(options.certificate_file, options.key_file);
  if (const std::string& file = options.client_authority_file; !file.empty()) {
    // The system's authorities are never loaded, since a certificate from any of them could then name a user.
    require_loaded(SSL_CTX_load_verify_file(context, file.c_str()), "PEM certificates of authorities", file);
    SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(file.c_str()));
    SSL_CTX_set_verify(context,
                       SSL_VERIFY_PEER | (options.requires_client_certificate ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0),
                       nullptr);
  }
  ERR_clear_error();
}

TlsContext::TlsContext(const EtcdOptions& options) : TlsContext() {
  if (!options.certificate_file.empty()) use_certificate(options.certificate_file, options.key_file);
  if (const std::string& file = options.authority_file; !file.empty()) {
    require_loaded(SSL_CTX_load_verify_file(context_.get(), file.c_str()), "PEM certificates of authorities", file);
  } else {
    SSL_CTX_set_default_verify_paths(context_.get());
  }
  ERR_clear_error();
}

// A server has no certificate and a client trusts no authority, so neither can finish a handshake without the key.
TlsContext TlsContext::with_shared_key(std::string key) {
  TlsContext made;
  made.shared_key_ = std::make_shared<std::string>(std::move(key));
  SSL_CTX* context = made.context_.get();
  SSL_CTX_set_app_data(context, made.shared_key_.get());
  SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
  SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256");
  SSL_CTX_set_psk_server_callback(context, copy_shared_key);
  SSL_CTX_set_psk_client_callback(context, [](SSL* stream, const char* hint, char* identity, unsigned identity_room,
                                              unsigned char* out, unsigned room) {
    OPENSSL_strlcpy(identity, "leveret", identity_room);
    return copy_shared_key(stream, hint, out, room);
  });
  return made;
}

SSL* TlsContext::new_server() const {
  SSL* stream = new_stream();
  SSL_set_accept_state(stream);
  return stream;
}

SSL* TlsContext::new_client(const std::string& host) const {
  SSL* stream = new_stream();
  SSL_set_connect_state(stream);
  SSL_set_verify(stream, SSL_VERIFY_PEER, nullptr);
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(stream), host.c_str()) != 1) {
    SSL_set1_host(stream, host.c_str());
    SSL_set_tlsext_host_name(stream, host.c_str());
  }
  ERR_clear_error();
  return stream;
}

SSL* TlsContext::new_stream() const {
  SSL* stream = SSL_new(context_.get());
  if (stream == nullptr) throw std::bad_alloc();
  return stream;
}

TimePoint TlsContext::expiry() const {
  std::tm time{};
  ASN1_TIME_to_tm(X509_get0_notAfter(SSL_CTX_get0_certificate(context_.get())), &time);
  return TimePoint(std::chrono::seconds(::timegm(&time)));
}

TlsStream::TlsStream(SSL* stream, int socket) : stream_(stream, SSL_free) {
  if (SSL_set_fd(stream_.get(), socket) != 1) throw std::bad_alloc();
}

Transfer::Next TlsStream::handshake() {
  return SSL_do_handshake(stream_.get()) == 1 ? Transfer::Next::ready : after_failure();
}

Transfer TlsStream::read(std::span<char> buffer) {
  Transfer transfer{0, broken_ ? Transfer::Next::ended : Transfer::Next::ready};
  while (transfer.next == Transfer::Next::ready && buffer.size() - transfer.count >= record_bytes) {
    std::size_t count = 0;
    if (SSL_read_ex(stream_.get(), buffer.data() + transfer.count, record_bytes, &count) != 1)
      transfer.next = after_failure();
    transfer.count += count;
  }
  return transfer;
}

// Each call writes a bounded amount, so that encrypting for one client does not delay the others.
Transfer TlsStream::write(std::string_view bytes) {
  Transfer transfer{0, broken_ ? Transfer::Next::ended : Transfer::Next::ready};
  while (transfer.next == Transfer::Next::ready && transfer.count < std::min(bytes.size(), 32 * record_bytes)) {
    std::size_t count = 0;
    if (SSL_write_ex(stream_.get(), bytes.data() + transfer.count, bytes.size() - transfer.count, &count) != 1)
      transfer.next = after_failure();
    transfer.count += count;
  }
  return transfer;
}

void TlsStream::end_output() {
  if (!broken_) SSL_shutdown(stream_.get());
  ERR_clear_error();
}

// Several names are joined with commas, as RabbitMQ joins them. A zero byte stays in the name and does not end it.
std::string certificate_name_of(const SSL* stream) {
  const X509* certificate = SSL_get0_peer_certificate(stream);
  if (certificate == nullptr || SSL_get_verify_result(stream) != X509_V_OK) return {};
  const X509_NAME* subject = X509_get_subject_name(certificate);
  std::vector<std::string> names;
  for (int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1); index >= 0;
       index = X509_NAME_get_index_by_NID(subject, NID_commonName, index)) {
    unsigned char* text = nullptr;
    const int size = ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
    if (size < 0) {
      ERR_clear_error();
      return {};
    }
    names.emplace_back(text, text + size);
    OPENSSL_free(text);
  }
  return fmt::to_string(fmt::join(names, ","));
}

Transfer::Next TlsStream::after_failure() {
  const int error = SSL_get_error(stream_.get(), 0);
  if (error == SSL_ERROR_WANT_READ) return Transfer::Next::wait_to_read;
  if (error == SSL_ERROR_WANT_WRITE) return Transfer::Next::wait_to_write;
  broken_ = error != SSL_ERROR_ZERO_RETURN;
  if (error == SSL_ERROR_SSL) failure_ = "TLS failed: " + take_tls_error();
  ERR_clear_error();
  return Transfer::Next::ended;
}

}  // namespace leveret
