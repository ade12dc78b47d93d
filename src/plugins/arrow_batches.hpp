// What the readers of a Parquet file and of a folder share.
#pragma once

#include <arrow/c/bridge.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <parquet/properties.h>

#include "plugins/tables.hpp"

namespace hetra::modules {

using Batch = std::shared_ptr<arrow::RecordBatch>;
using NextBatch = std::function<arrow::Result<Batch>()>;

inline void check(const arrow::Status& status) {
  if (status.IsOutOfMemory()) throw std::bad_alloc();
  if (!status.ok()) throw DataError(status.message().substr(0, status.message().find('\n')));
}

template <class T>
T checked(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

/// Arrow's own allocator reserves a gigabyte of address space, which fails under a cap on memory.
inline arrow::MemoryPool* pool() { return arrow::system_memory_pool(); }

/// A damaged file could hold offsets that point anywhere, so each batch is checked before it is handed on.
class CheckedBatches final : public arrow::RecordBatchReader {
 public:
  CheckedBatches(std::shared_ptr<arrow::Schema> schema, NextBatch next)
      : schema_(std::move(schema)), next_(std::move(next)) {}

  [[nodiscard]] std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  arrow::Status ReadNext(Batch* batch) override {
    ARROW_RETURN_NOT_OK(next_().Value(batch));
    return *batch ? (*batch)->ValidateFull() : arrow::Status::OK();
  }

 private:
  std::shared_ptr<arrow::Schema> schema_;
  NextBatch next_;
};

inline parquet::ReaderProperties checked_pages() {
  parquet::ReaderProperties bytes(pool());
  bytes.enable_buffered_stream();
  bytes.set_page_checksum_verification(true);
  return bytes;
}

// In nanoseconds, Spark's INT96 timestamps would overflow after the year 2262.
constexpr auto kInt96Unit = arrow::TimeUnit::MICRO;

/// About a million cells at a time.
inline int batch_rows(int columns) { return 256 + (1 << 20) / (1 + columns); }

}  // namespace hetra::modules
