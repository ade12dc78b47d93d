// A workbook of ECMA-376 is a zip archive of XML parts, which libzip and pugixml read. The two readers that
// distributions have, orcus and FreeXL, both lose the inline strings that pandas writes.
#include <zip.h>

#include <charconv>
#include <filesystem>
#include <map>
#include <pugixml.hpp>

#include "plugins/sheet.hpp"
#include "support/memory.hpp"
#include "support/time_text.hpp"

namespace hetra::modules {
namespace {

using Node = pugi::xml_node;
using Path = std::filesystem::path;

/// Without the prefix of its namespace, which each program chooses.
std::string_view local_name(std::string_view name) { return name.substr(name.find(':') + 1); }

Node child(Node parent, std::string_view name) {
  return parent.find_child([&](Node each) { return local_name(each.name()) == name; });
}

class Package {
 public:
  explicit Package(const std::string& path)
      : archive_(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard) {
    if (!archive_) throw DataError("it is cut off or damaged");
  }

  /// The part's root, which is valid until the next call.
  Node read(const Path& part) {
    zip_stat_t entry{};
    const std::string name = part.lexically_normal().relative_path();
    if (zip_stat(archive_.get(), name.c_str(), ZIP_FL_NOCASE, &entry) != 0)
      throw DataError("it has no " + name);
    // Parsed, it takes several times as much.
    if (entry.size > machine_memory() / 8) throw std::bad_alloc();
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
        zip_fopen_index(archive_.get(), entry.index, 0), zip_fclose);
    // To ask for more than there is makes libzip compare the checksum.
    bytes_.resize(entry.size + 1);
    if (!file || zip_fread(file.get(), bytes_.data(), bytes_.size()) != static_cast<zip_int64_t>(entry.size))
      throw DataError(name + " is damaged");
    const auto parsed =
        xml_.load_buffer_inplace(bytes_.data(), entry.size, pugi::parse_default | pugi::parse_embed_pcdata);
    if (parsed.status == pugi::status_out_of_memory) throw std::bad_alloc();
    if (!parsed) throw DataError(name + " is not XML");
    return xml_.document_element();
  }

  /// The parts that this one refers to: by their ids, and also by the last word of their types.
  std::map<std::string, Path> relations(const Path& part) {
    std::map<std::string, Path> found;
    for (const Node each : read(part.parent_path() / "_rels" / (part.filename().string() + ".rels"))) {
      found[each.attribute("Id").value()] = found[Path(each.attribute("Type").value()).filename()] =
          part.parent_path() / each.attribute("Target").value();
    }
    return found;
  }

 private:
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive_;
  std::string bytes_;
  pugi::xml_document xml_;
};

/// Plain, or in runs of several fonts.
std::string string_of(Node item) {
  std::string text = child(item, "t").text().get();
  for (const Node run : item) {
    if (local_name(run.name()) == "r") text += child(run, "t").text().get();
  }
  return text;
}

/// A workbook holds a time as a number of days, and only the cell's format tells it from any other number.
enum class Shown { Number, Date, Duration };

/// The formats that ECMA-376 numbers in part 1, 18.8.30.
Shown shown_by_number(std::size_t id) {
  if ((id >= 18 && id <= 21) || (id >= 45 && id <= 47) || id == 32 || id == 33) return Shown::Duration;
  return (id >= 14 && id <= 22) || (id >= 27 && id <= 36) || (id >= 50 && id <= 58) ? Shown::Date
                                                                                    : Shown::Number;
}

/// Such as yyyy-mm-dd or [h]:mm. Quoted and escaped text, and colours and locales in brackets, do not count.
Shown shown_by_code(std::string_view code) {
  std::string letters;
  for (std::size_t at = 0; at < code.size(); ++at) {
    if (code[at] == '\\' || code[at] == '_' || code[at] == '*') {
      ++at;
    } else if (code[at] == '"' || code[at] == '[') {
      at = std::min(code.find(code[at] == '"' ? '"' : ']', at + 1), code.size());
    } else {
      letters += code[at];
    }
  }
  letters = lower_case(letters);
  if (letters.find_first_of("yd") != std::string::npos) return Shown::Date;
  return letters.find_first_of("hs:") != std::string::npos ? Shown::Duration : Shown::Number;
}

/// The row and column of a reference such as B12, from 0.
using Place = std::pair<int, int>;

Place place_of(std::string_view reference) {
  Place place{0, 0};
  std::size_t at = 0;
  for (; at < std::min<std::size_t>(reference.size(), 3) && reference[at] >= 'A' && reference[at] <= 'Z';
       ++at)
    place.second = 26 * place.second + reference[at] - 'A' + 1;
  std::from_chars(reference.data() + at, reference.data() + reference.size(), place.first);
  if (place.first < 1 || place.second < 1)
    throw DataError(fmt::format("it has a cell called '{:.20}'", reference));
  return {place.first - 1, place.second - 1};
}

class Workbook {
 public:
  explicit Workbook(const TableFile& file) : package_(file.path), options_(file.options) {
    const Path book = package_.relations("/")["officeDocument"];
    if (book.extension() != ".xml") throw DataError("it is of the binary kind; save it as .xlsx");
    auto parts = package_.relations(book);
    const Node root = package_.read(book);
    starts_in_1904_ = child(root, "workbookPr").attribute("date1904").as_bool();
    std::vector<std::string> names;
    std::vector<std::string> ids;
    for (const Node sheet : child(root, "sheets")) {
      names.emplace_back(sheet.attribute("name").value());
      ids.emplace_back(
          sheet.find_attribute([](auto each) { return local_name(each.name()) == "id"; }).value());
    }
    sheet_ = parts[ids[chosen_sheet(names, options_)]];
    if (parts.contains("styles")) read_styles(package_.read(parts["styles"]));
    if (!parts.contains("sharedStrings")) return;
    for (const Node item : package_.read(parts["sharedStrings"])) strings_.push_back(string_of(item));
  }

  std::string text() {
    const Node sheet = package_.read(sheet_);
    std::map<Place, int> merged_to;
    for (const Node range : child(sheet, "mergeCells")) {
      const std::string_view corners = range.attribute("ref").value();
      merged_to[place_of(corners)] = place_of(corners.substr(corners.find(':') + 1)).first;
    }
    const auto cells = filled_cells(child(sheet, "sheetData"));
    int columns = 0;
    for (const auto& [place, cell] : cells) columns = std::max(columns, place.second + 1);
    // Cells that are merged down a column, as a group's name often is, hold their value at the top.
    std::vector<std::pair<int, std::string>> above(columns, {-1, ""});
    auto next = cells.begin();
    return sheet_text(cells.empty() ? 0 : cells.back().first.first + 1, columns, [&](int row, int column) {
      const Place place(row, column);
      auto& [last_row, value] = above[column];
      while (next != cells.end() && next->first < place) ++next;
      if (row <= last_row) return value;
      if (const auto found = merged_to.find(place); found != merged_to.end()) last_row = found->second;
      return value = next != cells.end() && next->first == place ? cell_text(next->second) : "";
    });
  }

 private:
  void read_styles(Node styles) {
    std::map<unsigned, Shown> custom;
    for (const Node format : child(styles, "numFmts"))
      custom[format.attribute("numFmtId").as_uint()] = shown_by_code(format.attribute("formatCode").value());
    for (const Node style : child(styles, "cellXfs")) {
      const unsigned id = style.attribute("numFmtId").as_uint();
      styles_.push_back(custom.contains(id) ? custom[id] : shown_by_number(id));
    }
  }

  /// By their places. A row or a cell that does not give its place follows the one before.
  static std::vector<std::pair<Place, Node>> filled_cells(Node rows) {
    std::vector<std::pair<Place, Node>> cells;
    Place place{-1, -1};
    for (const Node row : rows) {
      place = {std::clamp(row.attribute("r").as_int(place.first + 2), 1, kMostRows) - 1, -1};
      for (const Node cell : row) {
        const std::string_view reference = cell.attribute("r").value();
        place.second = reference.empty() ? place.second + 1 : place_of(reference).second;
        if (!cell.first_child().empty()) cells.emplace_back(place, cell);
      }
    }
    std::ranges::sort(cells);
    return cells;
  }

  [[nodiscard]] std::string cell_text(Node cell) const {
    const std::string_view type = cell.attribute("t").as_string("n");
    const pugi::xml_text stored = child(cell, "v").text();
    const std::string value = stored.get();
    if (type == "inlineStr") return text_cell(string_of(child(cell, "is")));
    if (value.empty()) return type != "str" && !child(cell, "f").empty() ? "#UNCOMPUTED" : "";
    if (type == "s" && stored.as_ullong() >= strings_.size())
      throw DataError("a cell's text is not in the file");
    if (type == "s") return text_cell(strings_[stored.as_ullong()]);
    if (type == "b") return stored.as_bool() ? "TRUE" : "FALSE";
    if (type != "n" || std::isnan(number_in(value))) return text_cell(value);
    const unsigned style = cell.attribute("s").as_uint();
    return number_text(number_in(value), style < styles_.size() ? styles_[style] : Shown::Number);
  }

  [[nodiscard]] std::string number_text(double value, Shown as) const {
    if (as == Shown::Number) return number_cell(value, options_);
    // Excel counts days from 1904 or from 1900, which it takes for a leap year, and keeps milliseconds.
    const double origin = starts_in_1904_ ? -24'107 : value < 60 ? -25'568 : -25'569;
    const double seconds =
        std::round((as == Shown::Date ? value + origin : value) * kSecondsInDay * 1000) / 1000;
    return as == Shown::Date ? date_text(seconds) : duration_text(seconds);
  }

  static constexpr int kMostRows = 1 << 30;

  Package package_;
  const io::TableOptions& options_;
  Path sheet_;
  bool starts_in_1904_ = false;
  std::vector<std::string> strings_;
  std::vector<Shown> styles_;
};

std::string read(const TableFile& file) { return Workbook(file).text(); }

}  // namespace
}  // namespace hetra::modules

extern "C" HETRA_API hetra::modules::ReadSheet* const hetra_module = hetra::modules::read;
