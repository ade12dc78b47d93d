// hetra's own readers of models, for files from strangers.
#include "hetra/kernel.hpp"
#include "plugins/sandbox/library.hpp"

namespace hetra::io {

void start_library() {
  // The back end for this processor is loaded by its first use.
  const Context context({.device = Device::Cpu, .threads = 1});
  const Matrix point(1, 1);
  kernel_matrix(context, point, point, 1);
}

RawModel open_in_library(const std::string& bytes, const Reading& reading) {
  return read_plain(bytes, reading);
}

}  // namespace hetra::io
