// Tells a file's format by its signature, and opens it.
#include <fmt/core.h>

#include <array>
#include <filesystem>

#include "files/utf8.hpp"
#include "hetra/io/output_file.hpp"
#include "hetra/spelling.hpp"
#include "plugins/loading.hpp"
#include "plugins/tables.hpp"
#include "support/memory.hpp"
#include "support/names.hpp"
#include "tables/sources/arrow_stream.hpp"
#include "tables/sources/source.hpp"

namespace hetra::io {
namespace {

using namespace std::string_view_literals;

struct Module {
  const char* file;
  const char* library;
  const char* extra = "";
};

constexpr Module kArrow{"tables/arrow.so", "Apache Arrow", "parquet"};
constexpr Module kDataset{"tables/dataset.so", "Apache Arrow's datasets", "parquet"};
constexpr Module kXlsx{"tables/xlsx.so", "libzip and pugixml"};
constexpr Module kXls{"tables/xls.so", "libxls"};
constexpr Module kReadStat{"tables/readstat.so", "ReadStat"};

struct Format {
  std::string_view signature;
  std::string_view name;
  const Module* module = nullptr;  ///< null if hetra does not read it
  const char* extension = "";
  std::size_t offset = 0;  ///< of the signature
};

constexpr Format kOldStata{"", "a Stata file", &kReadStat, "dta"};
constexpr std::array kFormats{
    Format{"PAR1\x15", "Parquet", &kArrow, "parquet"},
    Format{"ARROW1\0"sv, "Arrow IPC", &kArrow, "arrow"},
    Format{"\xFF\xFF\xFF\xFF", "an Arrow IPC stream", &kArrow, "arrows"},
    Format{"mimetypeapplication/vnd.oasis.opendocument", "an OpenDocument file", nullptr, "", 30},
    Format{".npy", "an archive of NumPy arrays", nullptr, "", 35},
    Format{"PK\x03\x04", "an Excel workbook", &kXlsx, "xlsx"},
    Format{"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1", "an Excel workbook of the old kind", &kXls, "xls"},
    Format{"<stata_dta>", "a Stata file", &kReadStat, "dta"},
    Format{"$FL2@(#)", "an SPSS file", &kReadStat, "sav"},
    Format{"$FL3@(#)", "an SPSS file", &kReadStat, "sav"},
    Format{"ASCII SPSS PORT FILE", "a portable SPSS file", &kReadStat, "por", 40},
    Format{"\xC2\xEA\x81\x60\xB3\x14\x11\xCF", "a SAS data set", &kReadStat, "sas7bdat", 12},
    Format{"HEADER RECORD*******LIB", "a SAS transport file", &kReadStat, "xpt"},
    Format{"1AY&SY", "compressed with bzip2", nullptr, "", 4},
    Format{"\xFD\x37zXZ", "compressed with xz"},
    Format{"\x28\xB5\x2F\xFD", "compressed with Zstandard"},
    Format{"\x04\x22\x4D\x18", "compressed with LZ4"},
    Format{"7z\xBC\xAF", "a 7-Zip archive"},
    Format{"Rar!\x1A", "a RAR archive"},
    Format{"ustar", "a tar archive", nullptr, "", 257},
    Format{"\x89HDF", "HDF5 or netCDF-4"},
    Format{"CDF\x01", "netCDF"},
    Format{"CDF\x02", "netCDF"},
    Format{"MATLAB 5.0 MAT", "a MATLAB file"},
    Format{"MATLAB 7.3 MAT", "a MATLAB file"},
    Format{"X\n\0\0\0"sv, "an R object (RDS)"},
    Format{"RDX2\nX\n", "an R workspace (RData)"},
    Format{"RDX3\nX\n", "an R workspace (RData)"},
    Format{"FEA1\0"sv, "Feather of version 1"},
    Format{"ORC", "ORC"},
    Format{"Obj\x01", "Avro"},
    Format{"\x80\x04\x95", "a Python pickle"},
    Format{"\x80\x05\x95", "a Python pickle"},
    Format{"SQLite format 3\0"sv, "an SQLite database, such as a market"},
    Format{"DUCK", "a DuckDB database", nullptr, "", 8},
    Format{"%PDF-", "a PDF document"},
    Format{"<?xml", "XML"},
    Format{"<!DOCTYPE", "a web page"},
    Format{"<html", "a web page"},
    Format{"{\"format\":\"hetra-summaries\"",
           "a file of summaries, which only diffs fit and summarise take, by its path"},
    Format{"{\"", "JSON"},
    Format{"[{", "JSON"},
    Format{"[\n", "JSON"},
    Format{"{\n", "JSON"}};

/// Null for text.
const Format* format_of(std::string_view start) {
  // Before Stata 13: the version, the order of bytes, and then 1 and 0.
  if (start.size() > 4 && start[0] >= 104 && start[0] <= 115 && (start[1] == 1 || start[1] == 2) &&
      start[2] == 1)
    return &kOldStata;
  for (const Format& format : kFormats) {
    if (!start.substr(std::min(format.offset, start.size())).starts_with(format.signature)) continue;
    // A table could have "mustard" or "DUCK" at just that place, but has no null bytes.
    const bool is_a_word = format.signature.size() < 6 &&
                           std::ranges::none_of(format.signature, is_punctuation) &&
                           is_ascii(format.signature);
    if ((!is_a_word && format.signature != ".npy") || start.find('\0') != std::string_view::npos)
      return &format;
  }
  return nullptr;
}

template <class Contract>
Contract* open_table_module(const Module& module, std::string_view format) {
  return modules::open_module<Contract>(
      module.file, fmt::format("{}, which it needs for {}", module.library, format), module.extra);
}

/// Calls `read`, and names the file and its format in any failure.
template <class Read>
auto naming_format(const std::string& file, const Format& format, const Read& read) {
  try {
    return read();
  } catch (const std::bad_alloc&) {
    throw shortage(fmt::format("{}, {},", file, format.name), "save it as CSV, which is read in pieces");
  } catch (const std::exception& error) {
    throw DataError(
        fmt::format("{}: cannot read it as {}: {}{}", file, format.name, error.what(),
                    format.module == &kXlsx ? ". Any other zip archive must be unpacked first" : ""));
  }
}

std::unique_ptr<BatchSource> stream_source(const std::string& file, const Format& format,
                                           const std::shared_ptr<Released<ArrowArrayStream>>& stream) {
  const auto frames = std::make_shared<ArrowFrames>(*stream);
  // Enough to tell a column's notation, however short the file's batches are.
  constexpr Index kLeastRows = 4096;
  return frames_source(frames->next(kLeastRows), [file, &format, stream, frames] {
    return naming_format(file, format, [&] { return frames->next(kLeastRows); });
  });
}

std::unique_ptr<BatchSource> open_in_module(const InputFile& file, const Format& format,
                                            const modules::TableFile& plain) {
  if (format.module == &kArrow) {
    const auto stream = std::make_shared<Released<ArrowArrayStream>>();
    const Index rows =
        open_table_module<const modules::ArrowFiles>(kArrow, format.name)->open(plain, stream.get());
    auto source = stream_source(file.name(), format, stream);
    source->declared_rows = rows;
    return source;
  }
  return frames_source(open_table_module<modules::ReadDataSet>(kReadStat, format.name)(plain), nullptr);
}

}  // namespace

std::unique_ptr<BatchSource> file_source(InputFile& file, const TableOptions& options) {
  const std::string_view start = file.next_piece();
  if (start.starts_with(kNpyMagic)) return npy_source(file, start);
  const Format* format = format_of(start);
  if (format == nullptr) return delimited_source(file, start, options.encoding);
  if (format->module == nullptr) {
    file.fail(
        fmt::format("this is {}, which hetra does not read; save the table as CSV or Parquet, plain or gzip",
                    format->name));
  }
  const modules::TableFile plain{file.plain_path(start), format->extension, options, spelt("sheet")};
  if (format->module == &kArrow || format->module == &kReadStat) {
    auto source = naming_format(file.name(), *format, [&] { return open_in_module(file, *format, plain); });
    if (!std::ranges::all_of(source->columns, is_utf8)) file.fail("the columns' names are not UTF-8");
    return source;
  }
  return sheet_source(
      file.name(),
      naming_format(
          file.name(), *format,
          [&] { return open_table_module<modules::ReadSheet>(*format->module, format->name)(plain); }),
      options);
}

std::unique_ptr<BatchSource> folder_source(const std::string& path) {
  static constexpr Format kFolder{"", "a folder of Parquet files", &kDataset};
  return naming_format(path, kFolder, [&] {
    const auto stream = std::make_shared<Released<ArrowArrayStream>>();
    open_table_module<modules::OpenFolder>(kDataset, kFolder.name)(path, stream.get());
    return stream_source(path, kFolder, stream);
  });
}

bool is_columnar(const std::string& path) {
  const std::string extension = lower_case(std::filesystem::path(path).extension());
  if (extension != ".parquet" && extension != ".arrow" && extension != ".feather") return false;
  return open_table_module<const modules::ArrowFiles>(kArrow, path) != nullptr;
}

void write_columnar(const std::string& path, std::span<const OutputColumn> columns) {
  OutputFile file(path);
  file.write(open_table_module<const modules::ArrowFiles>(kArrow, path)
                 ->write(columns, lower_case(path).ends_with(".parquet")));
  file.commit();
}

std::vector<std::string> table_formats() {
  std::vector<std::string> built{"csv", "npy"};
  for (const Format& format : kFormats) {
    if (format.module != nullptr && std::ranges::count(built, format.extension) == 0 &&
        std::filesystem::exists(module_folder() / format.module->file))
      built.emplace_back(format.extension);
  }
  return built;
}

}  // namespace hetra::io
