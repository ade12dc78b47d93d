#include "tables/sources/decoder.hpp"

#include <cerrno>
#include <cstdint>

#include "hetra/error.hpp"

namespace hetra::io {

Decoder::Decoder(const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    throw InvalidArgument("the encoding '" + encoding + "' is unknown; iconv --list names them all");
  converter_.reset(converter);
}

std::optional<std::string_view> Decoder::decode(std::string_view piece) {
  waiting_ += piece;
  text_.resize(4 * waiting_.size());
  char* in = waiting_.data();
  char* out = text_.data();
  std::size_t unread = waiting_.size();
  std::size_t room = text_.size();
  iconv(converter_.get(), &in, &unread, &out, &room);
  if (unread > 0 && (errno != EINVAL || piece.empty())) return std::nullopt;
  waiting_.erase(0, waiting_.size() - unread);
  return std::string_view(text_.data(), out);
}

}  // namespace hetra::io
