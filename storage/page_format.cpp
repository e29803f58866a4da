#include "storage/page_format.h"

namespace leveret::storage {

std::string PageState::encode() const {
  std::string out;
  put_number(out, lane);
  put_number(out, size);
  put_number(out, chunks);
  put_number(out, records);
  for (const std::uint64_t word : live.words()) put_number(out, word);
  put_number(out, live_body_bytes);
  put_number(out, earliest_deadline);
  put_number(out, deadlines_in_order ? 1 : 0);
  put_number(out, blob);
  put_number(out, attempts.size());
  for (const std::uint32_t count : attempts) put_number(out, count);
  put_number(out, waits.size());
  for (const RetryWait& wait : waits) {
    put_number(out, wait.due);
    put_number(out, wait.body_bytes);
    put_number(out, wait.slot);
  }
  if (oldest_arrival != 0) put_number(out, oldest_arrival);
  return out;
}

PageState PageState::decode(std::string_view bytes) {
  Decoder decoder(bytes);
  const auto slot_count = [&] { return static_cast<Slot>(decoder.number_below(slots_per_page + 1)); };
  PageState state;
  state.lane = static_cast<Lane>(decoder.number());
  state.size = slot_count();
  state.chunks = slot_count();
  state.records = slot_count();
  for (std::uint64_t& word : state.live.words()) word = decoder.number();
  state.live_body_bytes = decoder.number();
  state.earliest_deadline = decoder.number();
  state.deadlines_in_order = decoder.number() != 0;
  state.blob = decoder.number();
  state.attempts.resize(slot_count());
  for (std::uint32_t& count : state.attempts) count = static_cast<std::uint32_t>(decoder.number());
  state.waits.resize(slot_count());
  for (RetryWait& wait : state.waits) {
    wait = {decoder.number(), static_cast<std::uint32_t>(decoder.number()),
            static_cast<Slot>(decoder.number_below(state.size))};
  }
  if (!decoder.done()) state.oldest_arrival = decoder.number();
  if (state.live.empty() || state.live.first(state.size) != SlotSet::none) throw Error("a stored page is malformed");
  return state;
}

}  // namespace leveret::storage
