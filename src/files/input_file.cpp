#include "files/input_file.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "support/memory.hpp"

namespace hetra::io {

void require_readable_list(const Communicator& ranks, std::span<const std::string> paths) {
  if (paths.empty()) throw InvalidArgument("there must be at least one table");
  if (std::ranges::count(paths, "-") > 1)
    throw InvalidArgument("only one table can come from standard input");
  if (ranks.size() > 1 && std::ranges::count(paths.subspan(1), "-") > 0)
    throw InvalidArgument("with several ranks, standard input must be the first table");
}

InputFile::InputFile(const std::string& path, bool keeps_stream)
    : name_(file_name(path)), piece_(1 << 18, '\0') {
  file_.reset(path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rbe"));
  if (!file_) throw DataError(fmt::format("cannot open {}: {}", name_, std::strerror(errno)));
  gzbuffer(file_.get(), 1 << 17);
  keeps_ = keeps_stream && gzrewind(file_.get()) != 0;
}

std::string_view InputFile::next_piece() {
  if (next_kept_ < kept_.size()) return kept_[next_kept_++];
  const int count = gzread(file_.get(), piece_.data(), static_cast<unsigned>(piece_.size()));
  // A gzip file that was cut off reads like one that ended; only the status differs.
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status != Z_OK) {
    throw DataError(
        fmt::format("cannot read {}: {}", name_,
                    status == Z_ERRNO ? std::strerror(errno) : "the gzip data are cut off or damaged"));
  }
  if (keeps_) {
    kept_.emplace_back(piece_.data(), count);
    ++next_kept_;
  }
  return {piece_.data(), static_cast<std::size_t>(count)};
}

void InputFile::rewind() {
  next_kept_ = 0;
  if (!keeps_ && gzrewind(file_.get()) != 0)
    fail("it is a pipe, and can be read only once; save it as a file");
}

std::string InputFile::read_all() {
  const std::size_t most = machine_memory() / 4;
  std::string text;
  for (auto piece = next_piece(); !piece.empty(); piece = next_piece()) {
    if (text.size() + piece.size() > most)
      fail(fmt::format("it is larger than {} MiB, a quarter of the memory; open it where there is more",
                       most >> 20));
    text += piece;
  }
  return text;
}

void InputFile::fail(std::string_view problem) const {
  throw DataError(fmt::format("{}: {}", name_, problem));
}

}  // namespace hetra::io
