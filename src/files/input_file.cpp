#include "files/input_file.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "support/memory.hpp"

namespace hetra::io {
namespace {

constexpr std::size_t kPieceBytes = 1 << 18;

}  // namespace

void require_readable_list(const Communicator& ranks, std::span<const std::string> paths) {
  if (paths.empty()) throw InvalidArgument("there must be at least one table");
  if (std::ranges::count(paths, "-") > 1)
    throw InvalidArgument("only one table can come from standard input");
  if (ranks.size() > 1 && std::ranges::count(paths.subspan(1), "-") > 0)
    throw InvalidArgument("with several ranks, standard input must be the first table");
}

InputFile::InputFile(const std::string& path, bool keeps_stream)
    : name_(file_name(path)), piece_(kPieceBytes, '\0') {
  std::error_code unknown;
  is_regular_ = path != "-" && std::filesystem::is_regular_file(path, unknown);
  file_.reset(path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rbe"));
  if (!file_) throw DataError(fmt::format("cannot open {}: {}", name_, std::strerror(errno)));
  gzbuffer(file_.get(), 1 << 17);
  keeps_ = keeps_stream && gzrewind(file_.get()) != 0;
}

InputFile InputFile::of_text(std::string name, std::string_view text) {
  InputFile file;
  file.name_ = std::move(name);
  file.keeps_ = true;
  for (std::size_t at = 0; at < text.size(); at += kPieceBytes)
    file.kept_.emplace_back(text.substr(at, kPieceBytes));
  return file;
}

std::string_view InputFile::next_piece() {
  if (next_kept_ < kept_.size()) return kept_[next_kept_++];
  if (!file_) return "";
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

void InputFile::take_all(std::string_view piece, const std::function<void(std::string_view)>& take) {
  const std::size_t most = machine_memory() / 4;
  for (std::size_t taken = 0; !piece.empty(); piece = next_piece()) {
    taken += piece.size();
    if (taken > most)
      fail(fmt::format("it is larger than {} MiB, a quarter of the memory; open it where there is more",
                       most >> 20));
    take(piece);
  }
}

std::string InputFile::read_all() {
  std::string text;
  naming_shortage(name_, "make it smaller", [&] {
    // Growing by doubling would take up to three times the room.
    if (is_regular_)
      text.reserve(std::min<std::size_t>(std::filesystem::file_size(name_), machine_memory() / 4));
    take_all(next_piece(), [&](std::string_view piece) { text += piece; });
  });
  return text;
}

std::string InputFile::read_lines(const std::function<bool(std::string_view)>& keep) {
  std::string text;
  std::size_t line_start = 0;
  const auto take = [&](std::string_view piece) {
    for (std::size_t end = piece.find('\n'); end != std::string_view::npos; end = piece.find('\n')) {
      text += piece.substr(0, end + 1);
      if (!keep(std::string_view(text).substr(line_start))) text.resize(line_start);
      line_start = text.size();
      piece.remove_prefix(end + 1);
    }
    text += piece;
  };
  naming_shortage(name_, "make it smaller", [&] { take_all(next_piece(), take); });
  return text;
}

std::string InputFile::plain_path(std::string_view start) {
  if (is_regular_ && gzdirect(file_.get()) != 0) return name_;
  if (!copy_) {
    const auto check = [&](bool succeeded) {
      if (!succeeded)
        fail(fmt::format("cannot hold it in memory: {}; save it as a plain file", std::strerror(errno)));
    };
    copy_.reset(fdopen(memfd_create("table", MFD_CLOEXEC), "w"));
    check(copy_ != nullptr);
    take_all(start, [&](std::string_view piece) {
      check(std::fwrite(piece.data(), piece.size(), 1, copy_.get()) == 1);
    });
    check(std::fflush(copy_.get()) == 0);
  }
  return fmt::format("/proc/self/fd/{}", fileno(copy_.get()));
}

void InputFile::fail(std::string_view problem) const {
  throw DataError(fmt::format("{}: {}", name_, problem));
}

}  // namespace hetra::io
