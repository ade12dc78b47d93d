// Messages over a socket, between hetra and the process in which an ONNX model runs. A reply starts with the
// text of its error, which is empty if there is none.
#pragma once

#include <sys/socket.h>

#include <cerrno>
#include <optional>
#include <string>

namespace hetra::io {

/// What a model may take to open, or to answer before the time that it gets for each row.
constexpr unsigned kOnnxSeconds = 30;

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

}  // namespace hetra::io
