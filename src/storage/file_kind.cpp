#include "hetra/io/file_kind.hpp"

#include <array>

#include "files/input_file.hpp"

namespace hetra::io {

FileKind kind_of_file(const std::string& path) {
  InputFile file(path);
  const std::string_view start = file.next_piece().substr(0, 256);
  if (start.starts_with("SQLite format 3")) return FileKind::Market;
  using Mark = std::pair<std::string_view, FileKind>;
  constexpr std::array kMarks{
      Mark{R"("hetra-spec")", FileKind::Specification}, Mark{R"("hetra-summaries")", FileKind::Summaries},
      Mark{R"("hetra-diffs")", FileKind::Regression}, Mark{R"("hetra-predictor")", FileKind::Predictor}};
  for (const auto& [mark, kind] : kMarks) {
    if (start.find(mark) != std::string_view::npos) return kind;
  }
  return FileKind::Model;
}

}  // namespace hetra::io
