#include "hetra/io/output_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <random>
#include <utility>

#include "files/numbers.hpp"
#include "support/unicode.hpp"

namespace hetra::io {

namespace {

thread_local OutputGroup* current_group = nullptr;

}  // namespace

struct OutputFile::State {
  std::string name;
  std::string target;     ///< empty when writing directly
  std::string temporary;  ///< the file's name, for as long as it has another than the target
  int descriptor = -1;
  bool is_terminal = false;
  bool is_new = false;    ///< no file was at the target
  gzFile file = nullptr;  ///< on a duplicate, so that the descriptor can be synced after it is closed

  ~State() {
    if (file != nullptr) gzclose(file);
    if (descriptor >= 0) close(descriptor);
    if (!temporary.empty()) unlink(temporary.c_str());
  }

  void check(bool succeeded) const {
    if (!succeeded) throw DataError(fmt::format("cannot write {}: {}", name, std::strerror(errno)));
  }

  void open_path(const std::string& path) {
    struct stat existing {};
    const bool exists = stat(path.c_str(), &existing) == 0;
    if (exists && !S_ISREG(existing.st_mode)) {
      descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC);
      return;
    }
    require_writable(path);
    // Beside the file itself, so that the rename stays on one file system and a link keeps pointing at it.
    target = exists ? std::filesystem::canonical(path).string() : path;
    // A file without a name vanishes however the process ends. Network file systems have no such files.
    if (access("/proc/self/fd", X_OK) == 0)
      descriptor = open(folder().c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    if (descriptor < 0) {
      const std::string candidate = spare_name();
      descriptor = open(candidate.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
      if (descriptor >= 0) temporary = candidate;
    }
    if (exists && descriptor >= 0) fchmod(descriptor, existing.st_mode & 0777);
  }

  [[nodiscard]] std::filesystem::path folder() const {
    return std::filesystem::absolute(target).parent_path();
  }
  [[nodiscard]] std::string spare_name() const {
    return folder() / fmt::format(".hetra-{:08x}.tmp", std::random_device()());
  }

  /// After this, only its name is left to write.
  void finish() {
    check(gzclose(std::exchange(file, nullptr)) == Z_OK);
    if (!target.empty()) check(fsync(descriptor) == 0);
  }

  [[nodiscard]] bool link_as(const std::string& path) const {
    const std::string own = temporary.empty() ? fmt::format("/proc/self/fd/{}", descriptor) : temporary;
    return linkat(AT_FDCWD, own.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
  }

  /// Any old file takes the temporary name, where the file system can swap the two.
  [[nodiscard]] bool swap_names() const {
    return renameat2(AT_FDCWD, temporary.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) == 0;
  }

  /// False if a file is at the target, and may not be replaced.
  bool put_in_place(bool replaces) {
    is_new = link_as(target);
    if (!is_new) {
      if (errno == EEXIST && !replaces) return false;
      if (temporary.empty()) {
        const std::string spare = spare_name();
        check(link_as(spare));
        temporary = spare;
      }
      if (!swap_names()) {
        is_new = errno == ENOENT;
        check(rename(temporary.c_str(), target.c_str()) == 0);
        temporary.clear();
      }
    }
    // So that the name, too, survives a power cut. Not every file system can.
    if (const int entries = open(folder().c_str(), O_RDONLY | O_CLOEXEC); entries >= 0) {
      fsync(entries);
      close(entries);
    }
    return true;
  }

  void take_back() const {
    if (is_new) unlink(target.c_str());
    if (!is_new && !temporary.empty()) std::ignore = swap_names();
  }
};

OutputFile::OutputFile(const std::string& path) : state_(std::make_unique<State>()) {
  if (path.empty()) throw InvalidArgument("the output file needs a name");
  state_->name = path == "-" ? "standard output" : path;
  if (path == "-") {
    state_->descriptor = dup(STDOUT_FILENO);
  } else {
    state_->open_path(path);
  }
  state_->check(state_->descriptor >= 0);
  state_->is_terminal = isatty(state_->descriptor) != 0;
  state_->file = gzdopen(dup(state_->descriptor), path.ends_with(".gz") ? "wb1" : "wbT");
  state_->check(state_->file != nullptr);
}

OutputFile::~OutputFile() = default;

void OutputFile::write(std::string_view text) {
  std::string shown;
  if (state_->is_terminal) text = shown = printable(text, Lines::Kept);
  state_->check(gzfwrite(text.data(), 1, text.size(), state_->file) == text.size());
}

void OutputFile::commit() {
  state_->finish();
  if (state_->target.empty()) return;
  auto finished = std::exchange(state_, std::make_unique<State>());
  if (current_group != nullptr) return current_group->files_.push_back(std::move(finished));
  finished->put_in_place(true);
}

bool OutputFile::commit_unless_present() {
  state_->finish();
  return state_->target.empty() || state_->put_in_place(false);
}

OutputGroup::OutputGroup() : outer_(std::exchange(current_group, this)) {}

OutputGroup::~OutputGroup() { current_group = outer_; }

void OutputGroup::commit() {
  const auto files = std::exchange(files_, {});
  std::size_t placed = 0;
  try {
    for (; placed < files.size(); ++placed) files[placed]->put_in_place(true);
  } catch (...) {
    while (placed > 0) files[--placed]->take_back();
    throw;
  }
}

void require_writable(const std::string& path) {
  struct stat existing {};
  if (stat(path.c_str(), &existing) != 0 || !S_ISREG(existing.st_mode)) return;
  if ((existing.st_mode & 0222) == 0 || (access(path.c_str(), W_OK) != 0 && errno == EACCES))
    throw DataError(
        fmt::format("cannot write {}: it is read-only; make it writable, or choose another name", path));
}

std::string csv_cell(std::string_view text) {
  const bool looks_like_formula =
      text.size() > 1 && text.find_first_of("=+-@\t\r") == 0 && !parse_number(text, '.');
  std::string cell = fmt::format("{}{}", looks_like_formula ? "'" : "", text);
  if (cell.find_first_of(",\"\r\n") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char byte : cell) quoted.append(byte == '"' ? 2 : 1, byte);
  return quoted + '"';
}

}  // namespace hetra::io
