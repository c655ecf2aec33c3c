#include "handshake/choice.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <hawser/text.hpp>

#include "handshake/messages.hpp"
#include "handshake/providers.hpp"

namespace hawser::handshake {

std::string peer_reason(const os::Fields& message) {
  return printable(message.text(Tag::reason).value_or("no reason given").substr(0, 1000));
}

Choice::Choice() {
  for (const link::Provider* provider : providers()) candidates_.push_back({provider});
}

void Choice::offer(const link::Meeting& meeting, os::Fields& hello) {
  for (const Candidate& candidate : candidates_) {
    const Transport transport = candidate.provider->transport;
    const auto description =
        meeting.settings.transports.contains(transport)
            ? candidate.provider->describe(meeting)
            : Error(Errc::no_transport, "left out by the transports option or HAWSER_TRANSPORT");
    os::Fields entry;
    entry.add_number(Tag::transport, static_cast<std::uint64_t>(transport));
    if (description) {
      entry.add_fields(Tag::description, *description);
    } else {
      entry.add_text(Tag::reason, description.error().message());
      rule_out(transport, description.error().message(), false);
    }
    hello.add_fields(Tag::offer, entry);
  }
}

void Choice::consider(const os::Fields& peer_hello) {
  const std::vector<std::string> offers = peer_hello.all(Tag::offer);
  for (Candidate& candidate : candidates_) {
    const Transport transport = candidate.provider->transport;
    const auto found =
        std::ranges::find(offers, static_cast<std::uint64_t>(transport),
                          [](const auto& offer) { return os::Fields(offer).number(Tag::transport); });
    if (found == offers.end()) {
      rule_out(transport, "the peer does not offer it", false);
    } else if (auto description = os::Fields(*found).text(Tag::description)) {
      candidate.peer_description = os::Fields(std::move(*description));
    } else {
      rule_out(transport, "at the peer: " + peer_reason(os::Fields(*found)), false);
    }
  }
}

const Choice::Candidate* Choice::best() const {
  const auto found = std::ranges::find_if(candidates_, [](const Candidate& each) { return !each.reason; });
  return found == candidates_.end() ? nullptr : &*found;
}

const Choice::Candidate* Choice::named(std::optional<std::uint64_t> number) const {
  for (const Candidate& each : candidates_) {
    if (!each.reason && number == static_cast<std::uint64_t>(each.provider->transport)) return &each;
  }
  return nullptr;
}

std::size_t Choice::left() const {
  return std::ranges::count_if(candidates_, [](const Candidate& each) { return !each.reason; });
}

void Choice::rule_out(Transport transport, std::string reason, bool tried) {
  const auto found = std::ranges::find(candidates_, transport,
                                       [](const Candidate& each) { return each.provider->transport; });
  if (found->reason) return;
  found->reason = std::move(reason);
  if (tried) ++fallbacks_;
}

void Choice::keep_only(Transport transport, const std::string& reason) {
  for (const Candidate& each : candidates_) {
    if (each.provider->transport != transport) rule_out(each.provider->transport, reason, false);
  }
}

std::vector<Path::PassedOver> Choice::passed_over(Transport chosen) const {
  std::vector<Path::PassedOver> others;
  for (const Candidate& each : candidates_) {
    if (each.provider->transport == chosen) break;
    others.push_back({each.provider->transport, each.reason.value_or("the peer did not try it")});
  }
  return others;
}

std::size_t Choice::bytes_held() const {
  std::size_t bytes = 0;
  for (const Candidate& each : candidates_)
    bytes += each.peer_description.encoded().size() + (each.reason ? each.reason->size() : 0);
  return bytes;
}

Error Choice::nothing_works() const {
  std::string text = "no transport works";
  for (const Candidate& each : candidates_) {
    text += fmt::format("; not {}: {}", to_string(each.provider->transport), each.reason.value_or(""));
  }
  return {Errc::no_transport, text};
}

}  // namespace hawser::handshake
