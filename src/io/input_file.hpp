#pragma once

#include <zlib.h>

#include <memory>
#include <string>
#include <string_view>

#include "hetra/communicator.hpp"

namespace hetra::io {

/// A path as messages name it.
inline std::string file_name(const std::string& path) { return path == "-" ? "standard input" : path; }

/// There must be a file, and standard input can be read only once and only by rank 0.
void require_readable_list(const Communicator& ranks, std::span<const std::string> paths);

/// A file's bytes in pieces, plain or gzip; "-" is standard input.
class InputFile {
 public:
  explicit InputFile(const std::string& path);

  [[nodiscard]] const std::string& name() const { return name_; }
  /// Valid until the next call; empty at the end.
  std::string_view next_piece();
  /// For a document, which takes several times its size once it is parsed.
  std::string read_all();
  /// Throws a DataError about the file.
  [[noreturn]] void fail(std::string_view problem) const;

 private:
  struct Close {
    void operator()(gzFile file) const { gzclose(file); }
  };

  std::string name_;
  std::unique_ptr<gzFile_s, Close> file_;
  std::string piece_;
};

}  // namespace hetra::io
