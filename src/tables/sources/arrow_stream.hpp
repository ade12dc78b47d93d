#pragma once

#include "hetra/io/frame.hpp"
#include "support/arrow_abi.hpp"

namespace hetra::io {

/// Takes frames from a stream, which must outlive it.
class ArrowFrames {
 public:
  explicit ArrowFrames(ArrowArrayStream& stream);

  /// At least so many rows, unless the stream ends first. At its end the frame has columns but no rows.
  OwnedFrame next(Index least_rows);

 private:
  void check(int status) const;

  ArrowArrayStream& stream_;
  Released<ArrowSchema> schema_;
  bool has_ended_ = false;
};

}  // namespace hetra::io
