// Models that another library runs, and any model from a stranger, each in a process of its own. An ONNX
// graph can loop for ever, take all memory or name other files, and a damaged file can crash its library.
// That process has limits on time and memory, and can open no file.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <mutex>

#include "learnware/models/readers/channel.hpp"
#include "learnware/models/readers/formats.hpp"
#include "support/module_folder.hpp"
#include "support/packet.hpp"

namespace hetra::io {
namespace {

struct Runner {
  const char* program;
  const char* library;

  [[nodiscard]] std::filesystem::path path() const { return module_folder() / program; }
};

constexpr Runner kOnnx{"onnx-runner", "ONNX Runtime"};
constexpr Runner kLightgbm{"lightgbm-runner", "LightGBM"};
constexpr Runner kPlain{"plain-runner", "hetra's own reader"};

class Process {
 public:
  explicit Process(Runner runner) : runner_(runner) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_to_start(errno);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
      posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_WRONLY, 0);
    // Apart from the terminal's group, so that a caller who survives Ctrl-C keeps the model.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    std::string program = runner_.path();
    const std::array<char*, 2> arguments{program.data(), nullptr};
    const int error = posix_spawn(&id_, program.c_str(), &actions, &attributes, arguments.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    socket_ = ends[0];
    if (error == 0) return;
    close(socket_);
    fail_to_start(error);
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() {
    shutdown(socket_, SHUT_RDWR);
    close(socket_);
    wait();
  }

  /// The result is valid until the next call.
  Unpacker ask(const std::string& request) {
    auto reply = send_message(socket_, request) ? receive_message(socket_) : std::nullopt;
    if (!reply) {
      const int status = wait();
      throw DataError(WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM
                          ? fmt::format("it gave no answer within {} seconds", kModelSeconds)
                          : fmt::format("it crashed {}", runner_.library));
    }
    reply_ = std::move(*reply);
    Unpacker from(reply_);
    if (const auto error = from.take<std::string>(); !error.empty()) throw DataError(error);
    return from;
  }

 private:
  [[noreturn]] void fail_to_start(int error) const {
    throw DataError(fmt::format("cannot start {}: {}", runner_.path().string(), std::strerror(error)));
  }

  int wait() {
    int status = 0;
    while (id_ > 0 && waitpid(id_, &status, 0) < 0 && errno == EINTR) continue;
    id_ = 0;
    return status;
  }

  Runner runner_;
  pid_t id_ = 0;
  int socket_ = -1;
  std::string reply_;
};

class ConfinedModel final : public learnware::Model {
 public:
  explicit ConfinedModel(Runner runner) : process_(runner) {}

  RawModel open(std::string_view bytes, const Reading& reading) {
    std::string request;
    pack(request, bytes);
    pack_reading(request, reading);
    RawModel raw = take_description(process_.ask(request));
    levels_.resize(raw.inputs.size());
    raw.take_levels = [this](const std::vector<ModelInput>& inputs) {
      std::ranges::transform(inputs, levels_.begin(), &ModelInput::levels);
    };
    return raw;
  }

  [[nodiscard]] learnware::Answers predict(const Context& /*context*/, MatrixView rows) const override {
    std::string request;
    pack_all(request, levels_, std::span(Matrix(rows).data(), rows.rows * rows.columns));
    const std::lock_guard lock(asking_);
    Unpacker reply = process_.ask(request);
    learnware::Answers answers{reply.take<std::vector<std::string>>(), reply.take<std::vector<double>>()};
    const auto probabilities = reply.take<std::vector<double>>();
    const Index classes = std::ssize(answers.classes);
    if (classes > 0 && !probabilities.empty())
      answers.probabilities =
          Matrix(MatrixView::row_major(probabilities.data(), std::ssize(probabilities) / classes, classes));
    return answers;
  }

 private:
  mutable std::mutex asking_;
  mutable Process process_;
  std::vector<std::vector<std::string>> levels_;  ///< for each input
};

}  // namespace

bool has_onnx() { return std::filesystem::exists(kOnnx.path()); }
bool has_lightgbm() { return std::filesystem::exists(kLightgbm.path()); }

RawModel read_confined(std::string_view bytes, const Reading& reading) {
  const Runner& runner = reading.format == "onnx" ? kOnnx : reading.format == "lightgbm" ? kLightgbm : kPlain;
  if (!std::filesystem::exists(runner.path()))
    throw DataError(
        fmt::format("this hetra was built without {}; install it and build again", runner.library));
  const auto model = std::make_shared<ConfinedModel>(runner);
  RawModel raw = model->open(bytes, reading);
  raw.model = model;
  return raw;
}

}  // namespace hetra::io
