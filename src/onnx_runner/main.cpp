// The process in which one ONNX model runs. io/models/onnx.cpp starts it, and says why.
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "onnx_runner/model.hpp"
#include "storage/models/channel.hpp"
#include "support/memory.hpp"
#include "support/packet.hpp"

namespace hetra::io {
namespace {

void limit(decltype(RLIMIT_AS) resource, rlim_t most) {
  const rlimit both{most, most};
  if (setrlimit(resource, &both) != 0) throw DataError("the model's process cannot be confined");
}

class Runner {
 public:
  /// The first request is the model, and each later one is rows.
  std::string answer(Unpacker request) {
    std::string reply;
    pack(reply, std::string());
    if (!opened_.model) {
      alarm(kOnnxSeconds);
      start_onnx_runtime();
      limit(RLIMIT_CORE, 0);
      limit(RLIMIT_AS, machine_memory() / 4 * 3);
      limit(RLIMIT_NOFILE, 0);
      const auto bytes = request.take<std::string>();
      opened_ = open_in_onnx_runtime(bytes, request.take<std::vector<std::string>>());
      pack(reply, opened_.inputs);
      return reply;
    }
    const auto values = request.take<std::vector<double>>();
    const Index width = std::ssize(opened_.inputs);
    const Index rows = std::ssize(values) / width;
    alarm(kOnnxSeconds + static_cast<unsigned>(rows / 100));
    const auto answers = opened_.model->predict(context_, MatrixView::row_major(values.data(), rows, width));
    const Matrix& probabilities = answers.probabilities;
    pack_all(reply, answers.classes, answers.values,
             std::span(probabilities.data(), probabilities.rows() * probabilities.columns()));
    return reply;
  }

 private:
  const Context context_{{.device = Device::Cpu, .threads = 1}};
  OpenModel opened_;
};

void serve() {
  Runner runner;
  while (const auto request = receive_message(STDIN_FILENO)) {
    std::string reply;
    try {
      reply = runner.answer(Unpacker(*request));
    } catch (const std::exception& error) {
      pack(reply, std::string(error.what()));
    }
    alarm(0);
    if (!send_message(STDIN_FILENO, reply)) return;
  }
}

}  // namespace
}  // namespace hetra::io

int main() try {
  // The caller may have had it ignored.
  std::signal(SIGALRM, SIG_DFL);
  hetra::io::serve();
} catch (const std::exception&) {
  return 1;
}
