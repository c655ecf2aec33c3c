#include "perf/protocol/messages.hpp"

#include <hawser/text.hpp>

#include "common/failure.hpp"
#include "perf/protocol/control.hpp"

namespace hawser::cli::perf {
namespace {

constexpr std::array<std::uint16_t, 3> our_version{0, 4, 11};
constexpr std::size_t text_width = 64;
constexpr std::uint64_t second = std::nano::den;

// It ends the request, in the part of the last text that follows its NUL and that qperf never reads.
constexpr std::string_view offer = "hawser/1";

constexpr Parameter request_numbers[] = {
    Parameter::access_recv,   Parameter::affinity,  Parameter::alt_port,      Parameter::flip,
    Parameter::msg_size,      Parameter::mtu_size,  Parameter::no_msgs,       Parameter::poll_mode,
    Parameter::port,          Parameter::rd_atomic, Parameter::service_level, Parameter::sock_buf_size,
    Parameter::src_path_bits, Parameter::time,      Parameter::timeout,       Parameter::use_cm};

constexpr Traffic Results::*traffics[] = {&Results::sent, &Results::received, &Results::peer_sent,
                                          &Results::peer_received};
constexpr std::string Host::*host_texts[] = {&Host::node, &Host::cpu, &Host::os, &Host::qperf};

std::uint64_t wire_unit(Parameter parameter) { return info(parameter).syntax == Syntax::time ? second : 1; }

std::string given_name(const ParameterInfo& parameter) { return fmt::format("{}.given", parameter.name); }

}  // namespace

void Request::check_version(std::string_view bytes) {
  Unpacker fields(bytes);
  std::array<std::uint16_t, 3> theirs{};
  for (std::uint16_t& part : theirs) part = fields.take<std::uint16_t>();
  if (theirs[0] == our_version[0] && theirs[1] == our_version[1]) return;
  if (theirs[0] > UINT8_MAX || theirs[1] > UINT8_MAX) {
    throw PeerFailure({Errc::protocol, "this port takes only hawser perf and qperf"});
  }
  const std::string their_text = fmt::format("{}.{}.{}", theirs[0], theirs[1], theirs[2]);
  if (theirs < our_version) {
    fail(Errc::version_mismatch, "upgrade qperf on client from {} to {}", their_text, qperf_version);
  }
  fail(Errc::version_mismatch, "upgrade qperf on server from {} to {}", qperf_version, their_text);
}

Request Request::decode(std::string_view bytes) {
  Unpacker fields(bytes.substr(version_size));
  Request request{.index = fields.take<std::uint16_t>(), .offers_extension = bytes.ends_with(offer)};
  for (const Parameter parameter : request_numbers) {
    request.settings.*info(parameter).number = fields.take<std::uint32_t>() * wire_unit(parameter);
    request.settings.given.add({parameter});
  }
  request.settings.id = fields.take_text(text_width);
  request.settings.static_rate = fields.take_text(text_width);
  return request;
}

std::string Request::encode() const {
  Packer fields;
  for (const std::uint16_t part : our_version) fields.put(part);
  fields.put(index);
  for (const Parameter parameter : request_numbers) {
    const std::uint64_t unit = wire_unit(parameter);
    fields.put(static_cast<std::uint32_t>((settings.*info(parameter).number + unit - 1) / unit));
  }
  fields.put(settings.id, text_width);
  fields.put(settings.static_rate, text_width - offer.size());
  std::string bytes = std::move(fields).padded_to(size);
  if (offers_extension) bytes.replace(size - offer.size(), offer.size(), offer);
  return bytes;
}

Note to_note(const Settings& settings) {
  Note note;
  for (const ParameterInfo& parameter : all_parameters()) {
    if (parameter.text != nullptr) {
      note.set(parameter.name, settings.*parameter.text);
    } else {
      note.set(parameter.name, settings.*parameter.number);
    }
    if (settings.given.has(parameter.parameter)) note.set(given_name(parameter), 1);
  }
  return note;
}

Settings to_settings(const Note& note) {
  Settings settings;
  for (const ParameterInfo& parameter : all_parameters()) {
    if (!note.has(parameter.name)) continue;
    if (parameter.text != nullptr) {
      settings.*parameter.text = note.text(parameter.name);
    } else {
      settings.*parameter.number = note.number(parameter.name);
    }
    if (note.has(given_name(parameter))) settings.given.add({parameter.parameter});
  }
  return settings;
}

double Results::seconds(Timer timer) const noexcept {
  const auto which = static_cast<std::size_t>(timer);
  // The kernel's count of iowait can go backwards.
  if (ticks_per_second == 0 || end[which] < start[which]) return 0;
  return static_cast<double>(end[which] - start[which]) / ticks_per_second;
}

Results Results::decode(std::string_view bytes) {
  Unpacker fields(bytes);
  Results results{fields.take<std::uint32_t>(), fields.take<std::uint32_t>(), fields.take<std::uint32_t>()};
  for (Timers* timers : {&results.start, &results.end}) {
    for (std::uint64_t& ticks : *timers) ticks = fields.take<std::uint64_t>();
  }
  for (const auto traffic : traffics) {
    results.*
        traffic = {fields.take<std::uint64_t>(), fields.take<std::uint64_t>(), fields.take<std::uint64_t>()};
  }
  return results;
}

std::string Results::encode() const {
  Packer fields;
  for (const std::uint32_t number : {cpus, ticks_per_second, largest_batch}) fields.put(number);
  for (const Timers& timers : {start, end}) {
    for (const std::uint64_t ticks : timers) fields.put(ticks);
  }
  for (const auto traffic : traffics) {
    const auto [bytes, messages, errors] = this->*traffic;
    for (const std::uint64_t number : {bytes, messages, errors}) fields.put(number);
  }
  return std::move(fields).padded_to(size);
}

Host Host::decode(std::string_view bytes) {
  Unpacker fields(bytes);
  Host host;
  for (const auto text : host_texts) host.*text = printable(fields.take_text(text_width));
  return host;
}

std::string Host::encode() const {
  Packer fields;
  for (const auto text : host_texts) fields.put(this->*text, text_width);
  return std::move(fields).padded_to(size);
}

}  // namespace hawser::cli::perf
