#include "server/http/token.h"

#include <algorithm>

#include "common/base64.h"
#include "server/access/secrets.h"
#include "server/base/topic_trie.h"
#include "server/http/failure.h"
#include "storage/coding.h"

namespace leveret::http {
namespace {

// This is RFC 4648's base64 for URLs, without padding.
std::string to_url_base64(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::string from_url_base64(std::string text) {
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  text.resize((text.size() + 3) / 4 * 4, '=');
  return from_base64(text).value_or("");
}

std::string signed_token(const std::string& fields, const std::string& key) {
  return to_url_base64(fields + signature_of(fields, key));
}

bool has_word(std::string_view pattern, char word) {
  return fmt::format(".{}.", pattern).find({'.', word, '.'}) != std::string::npos;
}

}  // namespace

// Taken as a key, the wanted pattern's wildcards are words that only a wildcard matches. But * must not match #.
// A last # grants whatever follows a key that the pattern matches.
bool Grant::covers(std::string_view wanted) const {
  if (wanted == pattern) return true;
  if (pattern.ends_with(".#") && wanted.ends_with(".#")) wanted.remove_suffix(2);
  return !(has_word(pattern, '*') && has_word(wanted, '#')) && TopicPattern(pattern).matches(wanted);
}

std::string write_token(const Grant& grant, Broker& broker) {
  broker.catalog().make_signing_key();
  std::string fields;
  storage::put_bytes(fields, grant.user);
  storage::put_number(fields, grant.user_id);
  for (const std::string* name : {&grant.host, &grant.exchange, &grant.pattern}) storage::put_bytes(fields, *name);
  storage::put_number(fields, to_stored(grant.expires_at));
  return signed_token(fields, broker.catalog().signing_key());
}

// The token is made again and compared whole, so it has only one spelling. Nothing in it is read before that.
Grant read_token(std::string_view token, Broker& broker) {
  const std::string& key = broker.catalog().signing_key();
  std::string fields = from_url_base64(std::string(token));
  fields.resize(fields.size() - std::min(fields.size(), signature_bytes));
  if (key.empty() || !are_same_secret(token, signed_token(fields, key)))
    throw not_authorised("the token is not one of this broker's");
  storage::Decoder in(fields);
  Grant grant{std::string(in.bytes()), in.number(),
              std::string(in.bytes()), std::string(in.bytes()),
              std::string(in.bytes()), from_stored(in.number())};
  if (grant.expires_at <= broker.now()) throw not_authorised("the token has expired");
  const std::shared_ptr<User> user = broker.users().find(grant.user);
  if (!user || user->id != grant.user_id) throw not_authorised("the token's user has been deleted");
  return grant;
}

}  // namespace leveret::http
