#include "server/base/audit_trail.h"

#include <algorithm>

namespace leveret {

void AuditTrail::add(TimePoint time, std::string_view event, const log::Actor* actor, protocol::TableView details) {
  constexpr std::size_t most_detail_bytes = 1024;
  protocol::Table small = protocol::Table::build([&](protocol::FieldWriter& out) {
    for (const protocol::Field& field : details) {
      if (field.value.payload.size() <= most_detail_bytes) out.copy(field);
    }
  });
  std::deque<Entry>& entries = event.starts_with("user.authentication.") ? sign_ins_ : changes_;
  if (entries.size() == most_of_a_kind) entries.pop_front();
  entries.push_back(
      {++last_number_, time, std::string(event), actor != nullptr ? *actor : log::Actor(), std::move(small)});
}

const AuditTrail::Entry* AuditTrail::before(std::uint64_t number) const {
  const Entry* latest = nullptr;
  for (const std::deque<Entry>* entries : {&changes_, &sign_ins_}) {
    const auto end = std::ranges::lower_bound(*entries, number, {}, &Entry::number);
    if (end != entries->begin() && (latest == nullptr || end[-1].number > latest->number)) latest = &end[-1];
  }
  return latest;
}

}  // namespace leveret
