#pragma once

#include <zlib.h>

#include <cstdio>
#include <deque>
#include <functional>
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
  /// With `keeps_stream`, what comes through a pipe is kept in memory, so that it too can be rewound.
  explicit InputFile(const std::string& path, bool keeps_stream = false);
  /// Text in memory, which messages call by this name.
  static InputFile of_text(std::string name, std::string_view text);

  [[nodiscard]] const std::string& name() const { return name_; }
  /// Valid until the next call; empty at the end.
  std::string_view next_piece();
  void rewind();
  /// What is read of a pipe from now on cannot be read again.
  void stop_keeping() { keeps_ = false; }
  /// For a document, which takes several times its size once it is parsed.
  std::string read_all();
  /// The same without the lines that fail the test, which sees each with its line feed.
  std::string read_lines(const std::function<bool(std::string_view)>& keep);
  /// For a library that opens files itself and seeks in them. A pipe or a gzip file is copied into memory,
  /// and that copy lasts as long as this object. `start` is the first piece, which has been read already.
  std::string plain_path(std::string_view start);
  /// Throws a DataError about the file.
  [[noreturn]] void fail(std::string_view problem) const;

 private:
  struct Close {
    void operator()(gzFile file) const { gzclose(file); }
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  InputFile() = default;
  /// Calls `take` with each piece from this one on, as long as they fit into memory together.
  void take_all(std::string_view piece, const std::function<void(std::string_view)>& take);

  std::string name_;
  std::unique_ptr<gzFile_s, Close> file_;
  std::unique_ptr<std::FILE, Close> copy_;
  bool is_regular_ = false;
  std::string piece_;
  bool keeps_ = false;
  std::deque<std::string> kept_;
  std::size_t next_kept_ = 0;
};

}  // namespace hetra::io
