// ONNX models, each in a process of its own. A graph can loop for ever, take all memory, name other files or
// crash ONNX Runtime. That process has limits on time and memory, and can open no file.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <mutex>

#include "storage/models/channel.hpp"
#include "storage/models/formats.hpp"
#include "support/module_folder.hpp"
#include "support/packet.hpp"

namespace hetra::io {
namespace {

std::filesystem::path runner_path() { return module_folder() / "onnx-runner"; }

class Process {
 public:
  Process() {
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
    std::string program = runner_path();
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
                          ? fmt::format("it gave no answer within {} seconds", kOnnxSeconds)
                          : "it crashed ONNX Runtime");
    }
    reply_ = std::move(*reply);
    Unpacker from(reply_);
    if (const auto error = from.take<std::string>(); !error.empty()) throw DataError(error);
    return from;
  }

 private:
  [[noreturn]] static void fail_to_start(int error) {
    throw DataError(fmt::format("cannot start {}: {}", runner_path().string(), std::strerror(error)));
  }

  int wait() {
    int status = 0;
    while (id_ > 0 && waitpid(id_, &status, 0) < 0 && errno == EINTR) continue;
    id_ = 0;
    return status;
  }

  pid_t id_ = 0;
  int socket_ = -1;
  std::string reply_;
};

class OnnxModel final : public learnware::Model {
 public:
  OnnxModel(std::string_view bytes, Names columns) {
    std::string request;
    pack_all(request, bytes, columns);
    inputs_ = process_.ask(request).take<std::vector<std::string>>();
  }

  [[nodiscard]] const std::vector<std::string>& inputs() const { return inputs_; }

  [[nodiscard]] learnware::Answers predict(const Context& /*context*/, MatrixView rows) const override {
    if (rows.columns != std::ssize(inputs_))
      throw InvalidArgument("the rows need a value for each of the model's inputs");
    std::string request;
    pack(request, std::span(Matrix(rows).data(), rows.rows * rows.columns));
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
  std::vector<std::string> inputs_;
};

}  // namespace

bool has_onnx() { return std::filesystem::exists(runner_path()); }

OpenModel read_onnx(std::string_view bytes, Names columns) {
  if (!has_onnx()) throw DataError("this hetra was built without ONNX Runtime; install it and build again");
  const auto model = std::make_shared<OnnxModel>(bytes, columns);
  return {model, model->inputs()};
}

}  // namespace hetra::io
