// A workbook of ECMA-376 is a zip archive of XML parts, which libzip and pugixml read. Of the readers with a
// C interface that distributions have, orcus and FreeXL both lose the inline strings that pandas writes.
#include <zip.h>

#include <charconv>
#include <filesystem>
#include <map>
#include <pugixml.hpp>

#include "plugins/sheet.hpp"
#include "support/memory.hpp"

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
    bytes_.resize(entry.size + 1);
    // libzip compares the checksum only in the read that finds nothing more.
    if (!file || zip_fread(file.get(), bytes_.data(), entry.size) != static_cast<zip_int64_t>(entry.size) ||
        zip_fread(file.get(), &bytes_.back(), 1) != 0)
      throw DataError(name + " is damaged");
    const auto parsed = xml_.load_buffer_inplace(
        bytes_.data(), entry.size,
        pugi::parse_default | pugi::parse_embed_pcdata | pugi::parse_ws_pcdata_single);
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

/// _x000D_ stands for the character of that number, and _x005F_ for an underscore that starts no such escape.
std::string unescaped(std::string_view text) {
  std::string plain;
  for (std::size_t at = text.find("_x"); at != std::string_view::npos && at + 7 <= text.size();
       at = text.find("_x")) {
    std::uint16_t code = 0;
    const char* end = &text[at + 6];
    const bool is_escape = *end == '_' && std::from_chars(&text[at + 2], end, code, 16).ptr == end;
    plain.append(text.substr(0, is_escape ? at : at + 1)).append(is_escape ? character_text(code) : "");
    text.remove_prefix(at + (is_escape ? 7 : 1));
  }
  return plain.append(text);
}

/// Plain, or in runs of several fonts.
std::string string_of(Node item) {
  std::string text = unescaped(child(item, "t").text().get());
  for (const Node run : item) {
    if (local_name(run.name()) == "r") text += unescaped(child(run, "t").text().get());
  }
  return text;
}

using Place = Sheet::Place;

/// The row and column of a reference such as B12, from 0.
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
  explicit Workbook(const TableFile& file) : package_(file.path) {
    const Path book = package_.relations("/")["officeDocument"];
    if (book.extension() != ".xml") throw DataError("it is of the binary kind; save it as .xlsx");
    auto parts = package_.relations(book);
    const Node root = package_.read(book);
    formats_ = {child(root, "workbookPr").attribute("date1904").as_bool(), file.options.decimal_mark};
    awaits_computing_ = child(root, "calcPr").attribute("fullCalcOnLoad").as_bool();
    std::vector<SheetName> names;
    std::vector<Path> paths;
    for (const Node sheet : child(root, "sheets")) {
      if (sheet.type() != pugi::node_element) continue;
      const Path& path = paths.emplace_back(
          parts[sheet.find_attribute([](auto each) { return local_name(each.name()) == "id"; }).value()]);
      names.push_back({unescaped(sheet.attribute("name").value()),
                       sheet.attribute("state").as_string("visible") == std::string_view("visible") &&
                           path.parent_path().filename() != "chartsheets"});
    }
    sheet_ = paths[chosen_sheet(names, file.options)];
    if (parts.contains("styles")) read_styles(package_.read(parts["styles"]));
    if (!parts.contains("sharedStrings")) return;
    for (const Node item : package_.read(parts["sharedStrings"])) strings_.push_back(string_of(item));
  }

  std::string text() {
    const Node root = package_.read(sheet_);
    Sheet sheet;
    for (const Node range : child(root, "mergeCells")) {
      const std::string_view corners = range.attribute("ref").value();
      sheet.merge_down(place_of(corners), place_of(corners.substr(corners.find(':') + 1)).first);
    }
    // A row or a cell that does not give its place follows the one before.
    Place place{-1, -1};
    for (const Node row : child(root, "sheetData")) {
      place = {std::clamp(row.attribute("r").as_int(place.first + 2), 1, kMostRows) - 1, -1};
      for (const Node cell : row) {
        const std::string_view reference = cell.attribute("r").value();
        place.second = reference.empty() ? place.second + 1 : place_of(reference).second;
        sheet.add(place, cell_text(cell), origin_of(cell));
      }
    }
    return sheet.text();
  }

 private:
  void read_styles(Node styles) {
    for (const Node format : child(styles, "numFmts"))
      formats_.add_code(format.attribute("numFmtId").as_uint(), format.attribute("formatCode").value());
    for (const Node style : child(styles, "cellXfs"))
      formats_.add_style(style.attribute("numFmtId").as_uint());
  }

  /// The placeholder is 0, in a workbook that asks to be computed when it is opened.
  [[nodiscard]] Sheet::Origin origin_of(Node cell) const {
    if (child(cell, "f").empty()) return Sheet::Origin::Constant;
    return awaits_computing_ && child(cell, "v").text().get() == std::string_view("0")
               ? Sheet::Origin::MaybePlaceholder
               : Sheet::Origin::Formula;
  }

  [[nodiscard]] std::string cell_text(Node cell) const {
    const std::string_view type = cell.attribute("t").as_string("n");
    const pugi::xml_text stored = child(cell, "v").text();
    const std::string value = stored.get();
    if (type == "inlineStr") return text_cell(string_of(child(cell, "is")));
    if (value.empty()) return std::string(type != "str" && !child(cell, "f").empty() ? kUncomputed : "");
    if (type == "s" && stored.as_ullong() >= strings_.size())
      throw DataError("a cell's text is not in the file");
    if (type == "s") return text_cell(strings_[stored.as_ullong()]);
    if (type == "b") return stored.as_bool() ? "TRUE" : "FALSE";
    const double number = type == "n" ? number_in(value) : NAN;
    return std::isnan(number) ? text_cell(unescaped(value))
                              : formats_.text(number, cell.attribute("s").as_uint());
  }

  static constexpr int kMostRows = 1 << 30;

  Package package_;
  Path sheet_;
  NumberFormats formats_{false, '.'};
  bool awaits_computing_ = false;
  std::vector<std::string> strings_;
};

std::string read(const TableFile& file) { return Workbook(file).text(); }

}  // namespace
}  // namespace hetra::modules

extern "C" HETRA_API hetra::modules::ReadSheet* const hetra_module = hetra::modules::read;
