#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/table.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>

#include <cmath>

#include "plugins/arrow_batches.hpp"

namespace hetra::modules {
namespace {

CheckedBatches parquet_batches(const std::shared_ptr<arrow::io::ReadableFile>& input, Index& rows) {
  parquet::arrow::FileReaderBuilder builder;
  check(builder.Open(input, checked_pages()));
  rows = builder.raw_reader()->metadata()->num_rows();
  parquet::ArrowReaderProperties cells(false);
  cells.set_pre_buffer(false);
  cells.set_batch_size(batch_rows(builder.raw_reader()->metadata()->num_columns()));
  cells.set_coerce_int96_timestamp_unit(kInt96Unit);
  const std::shared_ptr<parquet::arrow::FileReader> file =
      checked(builder.memory_pool(pool())->properties(cells)->Build());
  const std::shared_ptr<arrow::RecordBatchReader> reader = checked(file->GetRecordBatchReader());
  return {reader->schema(), [file, reader] { return reader->Next(); }};
}

CheckedBatches ipc_batches(const std::shared_ptr<arrow::io::ReadableFile>& input, bool is_stream) {
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  options.memory_pool = pool();
  if (is_stream) {
    const auto reader = checked(arrow::ipc::RecordBatchStreamReader::Open(input, options));
    return {reader->schema(), [reader] { return reader->Next(); }};
  }
  const auto file = checked(arrow::ipc::RecordBatchFileReader::Open(input, options));
  return {file->schema(), [file, next = 0]() mutable -> arrow::Result<Batch> {
            return next < file->num_record_batches() ? file->ReadRecordBatch(next++) : Batch();
          }};
}

Index open(const TableFile& file, ArrowArrayStream* stream) {
  const auto input = checked(arrow::io::ReadableFile::Open(file.path, pool()));
  Index rows = 0;
  check(arrow::ExportRecordBatchReader(
      std::make_shared<CheckedBatches>(file.format == "parquet"
                                           ? parquet_batches(input, rows)
                                           : ipc_batches(input, file.format == "arrows")),
      stream));
  return rows;
}

template <class Builder, class Convert>
std::shared_ptr<arrow::Array> built(const io::OutputColumn& column, const Convert& convert) {
  Builder builder(pool());
  for (const double value : column.values)
    check(std::isnan(value) ? builder.AppendNull() : builder.Append(convert(value)));
  return checked(builder.Finish());
}

std::shared_ptr<arrow::Array> array_of(const io::OutputColumn& column) {
  using enum io::OutputColumn::Type;
  if (column.type == Numbers) return built<arrow::DoubleBuilder>(column, std::identity());
  if (column.type == Truths)
    return built<arrow::BooleanBuilder>(column, [](double value) { return value != 0; });
  return built<arrow::StringBuilder>(column, [&](double place) -> std::string_view {
    return column.levels.at(static_cast<std::size_t>(place));
  });
}

std::string write(std::span<const io::OutputColumn> columns, bool is_parquet) {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (const io::OutputColumn& column : columns)
    fields.push_back(arrow::field(column.name, arrays.emplace_back(array_of(column))->type()));
  const auto table = arrow::Table::Make(arrow::schema(fields), arrays);
  check(table->Validate());
  const auto sink = checked(arrow::io::BufferOutputStream::Create(1 << 16, pool()));
  if (is_parquet) {
    parquet::WriterProperties::Builder properties;
    properties.memory_pool(pool())->compression(parquet::Compression::SNAPPY);
    check(parquet::arrow::WriteTable(*table, pool(), sink, 1 << 20, properties.build()));
  } else {
    const auto writer = checked(arrow::ipc::MakeFileWriter(sink, table->schema()));
    check(writer->WriteTable(*table));
    check(writer->Close());
  }
  return checked(sink->Finish())->ToString();
}

constexpr ArrowFiles kFiles{open, write};

}  // namespace
}  // namespace hetra::modules

extern "C" HETRA_API const hetra::modules::ArrowFiles* const hetra_module = &hetra::modules::kFiles;
