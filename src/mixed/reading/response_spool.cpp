#include "mixed/reading/response_spool.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

namespace hetra::io {
namespace {

constexpr Index kTileCells = Index{1} << 22;

[[noreturn]] void fail_to_spool() {
  throw DataError(
      fmt::format("the responses cannot wait in a temporary file: {}; set TMPDIR to a folder with room",
                  std::strerror(errno)));
}

}  // namespace

ResponseSpool::ResponseSpool(const Context& context, TableReader& reader, std::span<const Index> columns,
                             std::span<const Index> used)
    : width_(std::ssize(columns)),
      // An odd length spreads a row over the cache's sets.
      tile_rows_((kTileCells / std::max<Index>(1, width_)) | 1),
      tile_(std::make_unique_for_overwrite<double[]>(tile_rows_ * width_)) {
  reader.watch([&context] { context.pulse("reading"); });
  reader.for_each_batch(context.threads(), [&](const Batch& batch) { add(batch, columns, used); });
}

void ResponseSpool::add(const Batch& batch, std::span<const Index> columns, std::span<const Index> used) {
  for (Index done = 0, count = 0; done < batch.rows(); done += count, rows_ += count) {
    if (rows_ == (spilt_tiles_ + 1) * tile_rows_) spill();
    const Index top = rows_ - spilt_tiles_ * tile_rows_;
    count = std::min(batch.rows() - done, tile_rows_ - top);
    for (Index j = 0; j < width_; ++j) {
      double* out = &tile_[j * tile_rows_ + top];
      try {
        std::copy_n(batch.numbers(columns[j]).begin() + done, count, out);
        for (Index i = 0; i < count; ++i) {
          if (std::isnan(out[i]) && !faults_.contains(j) && !batch.is_missing(done + i, columns[j]) &&
              std::ranges::binary_search(used, rows_ + i))
            out[i] = batch.number(done + i, columns[j]);
        }
      } catch (const DataError& error) {
        faults_.emplace(j, error.what());
        std::fill_n(out, count, NAN);
      }
    }
  }
}

void ResponseSpool::spill() {
  if (!file_) {
    std::error_code unknown;
    std::string path = std::filesystem::temp_directory_path(unknown) / "hetra-XXXXXX";
    const int descriptor = unknown ? -1 : mkstemp(path.data());
    if (descriptor < 0) fail_to_spool();
    // Without a name, nothing is left behind however the process ends.
    unlink(path.c_str());
    file_.reset(fdopen(descriptor, "w+b"));
  }
  if (!file_ || std::fwrite(tile_.get(), sizeof(double) * tile_rows_ * width_, 1, file_.get()) != 1 ||
      std::fflush(file_.get()) != 0)
    fail_to_spool();
  ++spilt_tiles_;
}

diffs::ResponseBlock ResponseSpool::block(Index first, Index count) {
  diffs::ResponseBlock found{MatrixView{&tile_[first * tile_rows_], rows_, count, 1, tile_rows_}};
  for (auto fault = faults_.lower_bound(first); fault != faults_.end() && fault->first < first + count;
       ++fault)
    found.faults.emplace(fault->first - first, fault->second);
  if (spilt_tiles_ == 0) return found;
  block_.resize(rows_ * count);
  piece_.resize(tile_rows_ * count);
  for (Index tile = 0; tile <= spilt_tiles_; ++tile) {
    const bool is_spilt = tile < spilt_tiles_;
    if (is_spilt &&
        (fseeko(file_.get(), (tile * width_ + first) * tile_rows_ * Index{sizeof(double)}, SEEK_SET) != 0 ||
         std::fread(piece_.data(), sizeof(double) * piece_.size(), 1, file_.get()) != 1))
      fail_to_spool();
    const double* cells = is_spilt ? piece_.data() : &tile_[first * tile_rows_];
    for (Index j = 0; j < count; ++j)
      std::copy_n(cells + j * tile_rows_, std::min(tile_rows_, rows_ - tile * tile_rows_),
                  &block_[j * rows_ + tile * tile_rows_]);
  }
  found.cells = MatrixView::column_major(block_.data(), rows_, count);
  return found;
}

}  // namespace hetra::io
