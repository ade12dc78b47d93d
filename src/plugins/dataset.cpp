// A folder of Parquet files as one table. Folders such as site=Bern give it further columns.
#include <arrow/compute/initialize.h>
#include <arrow/dataset/discovery.h>
#include <arrow/dataset/file_parquet.h>
#include <arrow/dataset/scanner.h>
#include <arrow/filesystem/localfs.h>

#include <filesystem>

#include "plugins/arrow_batches.hpp"

namespace hetra::modules {
namespace {

namespace ds = arrow::dataset;

std::shared_ptr<ds::ParquetFileFormat> parquet_format() {
  const auto scanning = std::make_shared<ds::ParquetFragmentScanOptions>();
  *scanning->reader_properties = checked_pages();
  scanning->arrow_reader_properties->set_pre_buffer(false);
  auto format = std::make_shared<ds::ParquetFileFormat>();
  format->default_fragment_scan_options = scanning;
  format->reader_options.coerce_int96_timestamp_unit = kInt96Unit;
  return format;
}

/// The partitions are text, or else Arrow would turn the id 007 into 7.
std::shared_ptr<ds::Partitioning> partitioning_of(const std::vector<std::string>& files) {
  arrow::FieldVector fields;
  for (const std::string& file : files) {
    for (const auto& folder : std::filesystem::path(file).parent_path()) {
      const auto key = checked(ds::HivePartitioning::ParseKey(folder, {}));
      if (key && std::ranges::count(fields, key->name, &arrow::Field::name) == 0)
        fields.push_back(arrow::field(key->name, arrow::utf8()));
    }
  }
  return std::make_shared<ds::HivePartitioning>(arrow::schema(fields));
}

/// Relative to the folder, and sorted. Writers keep their own records under names that start with _ or a dot.
std::vector<std::string> files_in(const std::filesystem::path& folder) {
  if (std::filesystem::exists(folder / "_delta_log") || std::filesystem::exists(folder / ".hoodie"))
    throw DataError(
        "it is a table of Delta Lake or Hudi, whose files also hold deleted rows; export it first");
  std::vector<std::string> files;
  for (std::filesystem::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.') || (name.starts_with('_') && name.find('=') == std::string::npos)) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory() || entry->is_symlink()) {
      files.push_back(entry->path().lexically_relative(folder));
    }
  }
  if (files.empty()) throw DataError("it has no files");
  std::ranges::sort(files);
  return files;
}

void open(const std::string& path, ArrowArrayStream* stream) {
  static const arrow::Status initialised = arrow::compute::Initialize();
  check(initialised);
  const auto folder = std::filesystem::canonical(path);
  const auto files = files_in(folder);
  const auto disk = std::make_shared<arrow::fs::SubTreeFileSystem>(
      folder, std::make_shared<arrow::fs::LocalFileSystem>(arrow::io::IOContext(pool())));
  ds::FileSystemFactoryOptions discovery;
  discovery.partitioning = partitioning_of(files);
  const auto factory = checked(ds::FileSystemDatasetFactory::Make(disk, files, parquet_format(), discovery));
  // One file may have a column as integers and another as floats, and the first may lack it.
  ds::FinishOptions all_files;
  all_files.inspect_options.fragments = ds::InspectOptions::kInspectAllFragments;
  all_files.inspect_options.field_merge_options = arrow::Field::MergeOptions::Permissive();
  const auto dataset = checked(factory->Finish(all_files));
  ds::ScannerBuilder scan(dataset);
  check(scan.Pool(pool()));
  check(scan.BatchSize(batch_rows(dataset->schema()->num_fields())));
  check(scan.BatchReadahead(1));
  check(scan.FragmentReadahead(1));
  const auto reader = checked(checked(scan.Finish())->ToRecordBatchReader());
  check(arrow::ExportRecordBatchReader(
      std::make_shared<CheckedBatches>(reader->schema(), [reader] { return reader->Next(); }), stream));
}

}  // namespace
}  // namespace hetra::modules

extern "C" HETRA_API hetra::modules::OpenFolder* const hetra_module = hetra::modules::open;
