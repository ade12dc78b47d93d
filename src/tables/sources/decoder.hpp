#pragma once

#include <iconv.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace hetra::io {

/// Turns text into UTF-8 as it arrives in pieces, the last of which is empty.
class Decoder {
 public:
  explicit Decoder(const std::string& encoding);

  /// Valid until the next call. None if the bytes are not text in this encoding.
  std::optional<std::string_view> decode(std::string_view piece);

 private:
  struct Close {
    void operator()(iconv_t converter) const { iconv_close(converter); }
  };

  std::unique_ptr<void, Close> converter_;
  std::string waiting_;  ///< the start of a character that the piece cut off
  std::string text_;
};

}  // namespace hetra::io
