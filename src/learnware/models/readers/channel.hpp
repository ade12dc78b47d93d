// Messages over a socket, between hetra and the process in which a model runs. A reply starts with the
// text of its error, which is empty if there is none.
#pragma once

#include <sys/socket.h>

#include <cerrno>
#include <optional>
#include <string>

#include "learnware/models/readers/formats.hpp"
#include "support/packet.hpp"

namespace hetra::io {

/// What a model may take to open, or to answer before the time that it gets for each row.
constexpr unsigned kModelSeconds = 30;

/// Calls step(bytes done) until all are. False if the other side has gone.
template <class Step>
bool transfer(std::size_t size, const Step& step) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = step(done);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    if (count > 0) done += count;
  }
  return true;
}

inline bool send_message(int socket, std::string_view message) {
  const auto send_all = [&](const char* bytes, std::size_t size) {
    return transfer(size,
                    [&](std::size_t done) { return send(socket, bytes + done, size - done, MSG_NOSIGNAL); });
  };
  const std::size_t size = message.size();
  return send_all(reinterpret_cast<const char*>(&size), sizeof(size)) && send_all(message.data(), size);
}

inline std::optional<std::string> receive_message(int socket) {
  const auto receive_all = [&](char* bytes, std::size_t size) {
    return transfer(size, [&](std::size_t done) { return recv(socket, bytes + done, size - done, 0); });
  };
  std::size_t size = 0;
  if (!receive_all(reinterpret_cast<char*>(&size), sizeof(size))) return std::nullopt;
  std::string message(size, '\0');
  if (!receive_all(message.data(), size)) return std::nullopt;
  return message;
}

/// It follows the model's file in the first request.
inline void pack_reading(std::string& request, const Reading& reading) {
  pack_all(request, reading.format, reading.width, reading.rounds, reading.output,
           reading.first_input.value_or(-1));
}

inline Reading take_reading(Unpacker& request) {
  Reading reading{request.take<std::string>(), request.take<Index>(), request.take<ModelOptions::Rounds>(),
                  request.take<ModelOptions::Output>()};
  if (const int first = request.take<int>(); first >= 0) reading.first_input = first;
  return reading;
}

/// The reply to that.
inline void pack_description(std::string& reply, const RawModel& raw) {
  pack_all(reply, raw.vocabularies, raw.level_lists, raw.target, raw.has_seen_blanks, raw.output, raw.doubt,
           raw.class_labels, raw.missing_value, raw.rows_held, raw.notes.size());
  for (const auto& [kind, text] : raw.notes) pack_all(reply, kind, text);
  for (const ModelInput& input : raw.inputs) {
    pack_all(reply, input.name, input.kind, input.levels, input.blank, input.other_level, input.least_levels,
             input.thresholds, input.middle, input.range[0], input.range[1], input.takes_numbers);
  }
}

inline RawModel take_description(Unpacker reply) {
  using Strings = std::vector<std::string>;
  RawModel raw{.vocabularies = reply.take<std::vector<Strings>>(),
               .level_lists = reply.take<std::vector<Strings>>(),
               .target = reply.take<std::string>(),
               .has_seen_blanks = reply.take<bool>(),
               .output = reply.take<ModelOptions::Output>(),
               .doubt = reply.take<RawModel::Doubt>(),
               .class_labels = reply.take<Strings>(),
               .missing_value = reply.take<double>(),
               .rows_held = reply.take<Index>()};
  for (auto count = reply.take<std::size_t>(); count > 0; --count)
    raw.notes.push_back({reply.take<NoteKind>(), reply.take<std::string>()});
  while (reply.has_more()) {
    raw.inputs.push_back({reply.take<std::string>(),
                          reply.take<ModelInput::Kind>(),
                          reply.take<Strings>(),
                          reply.take<Takes>(),
                          reply.take<Takes>(),
                          reply.take<Index>(),
                          reply.take<Index>(),
                          reply.take<double>(),
                          {reply.take<double>(), reply.take<double>()},
                          reply.take<bool>()});
  }
  return raw;
}

}  // namespace hetra::io
