// The process in which one model runs. learnware/models/readers/confined.cpp starts it, and says why.
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "learnware/models/readers/channel.hpp"
#include "plugins/sandbox/library.hpp"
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
      alarm(kModelSeconds);
      start_library();
      limit(RLIMIT_CORE, 0);
      limit(RLIMIT_AS, machine_memory() / 4 * 3);
      limit(RLIMIT_NOFILE, 0);
      const auto bytes = request.take<std::string>();
      opened_ = open_in_library(bytes, take_reading(request));
      pack_description(reply, opened_);
      return reply;
    }
    auto levels = request.take<std::vector<std::vector<std::string>>>();
    for (std::size_t k = 0; k < levels.size(); ++k) opened_.inputs.at(k).levels = std::move(levels[k]);
    if (opened_.take_levels) opened_.take_levels(opened_.inputs);
    const auto values = request.take<std::vector<double>>();
    const Index width = std::ssize(opened_.inputs);
    const Index rows = std::ssize(values) / width;
    alarm(kModelSeconds + static_cast<unsigned>(rows / 100));
    const auto answers = opened_.model->predict(context_, MatrixView::row_major(values.data(), rows, width));
    const Matrix& probabilities = answers.probabilities;
    pack_all(reply, answers.classes, answers.values,
             std::span(probabilities.data(), probabilities.rows() * probabilities.columns()));
    return reply;
  }

 private:
  const Context context_{{.device = Device::Cpu, .threads = 1}};
  RawModel opened_;
};

/// Ends the process as soon as its caller has gone, also while a model is running. poll would fail under the
/// limit on files, and the signal of a parent's death comes already when the thread that started it ends.
void watch_caller() {
  const int events = epoll_create1(EPOLL_CLOEXEC);
  epoll_event closing{.events = EPOLLRDHUP};
  if (epoll_ctl(events, EPOLL_CTL_ADD, STDIN_FILENO, &closing) != 0) throw DataError("it has no caller");
  std::thread([events] {
    for (epoll_event event{}; epoll_wait(events, &event, 1, -1) < 0 && errno == EINTR;) continue;
    std::_Exit(0);
  }).detach();
}

void serve() {
  watch_caller();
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
