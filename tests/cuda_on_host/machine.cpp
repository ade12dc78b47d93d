// The emulated machine: its contexts, its settings and faults, and the record of what was done on it.
#include <cuda_runtime.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

#include "cuda/driver.hpp"
#include "hetra/error.hpp"

namespace emulator {
namespace {

std::size_t setting(const char* name, std::size_t usual) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : usual;
}

/// As JSON, with each kernel's address within this module.
void write_record(const Machine& done, std::ostream& out) {
  out << R"({"launches": )" << done.launches << R"(, "waits": )" << done.waits << R"(, "copy_waits": )"
      << done.copy_waits << R"(, "gpus": [)";
  const char* separator = "";
  for (const Gpu& gpu : done.gpus) {
    out << std::exchange(separator, ", ") << R"({"has_context": )" << std::boolalpha << gpu.has_context
        << R"(, "peak_bytes": )" << gpu.peak_bytes << "}";
  }
  out << R"(], "kernels": [)";
  separator = "";
  for (const void* kernel : done.kernels) {
    Dl_info module{};
    dladdr(kernel, &module);
    out << std::exchange(separator, ", ")
        << static_cast<const char*>(kernel) - static_cast<const char*>(module.dli_fbase);
  }
  out << "]}\n";
}

struct RecordedMachine : Machine {
  ~RecordedMachine() {
    if (const char* path = std::getenv("HETRA_EMULATOR_RECORD")) {
      std::ofstream file(path, std::ios::app);
      write_record(*this, file);
    }
  }
};

}  // namespace

void Stream::finish(std::size_t count) {
  while (done < count && !waiting.empty()) {
    const auto work = std::move(waiting.front());
    waiting.pop_front();
    ++done;
    work();
  }
}

void Stream::wait_for(Stream& other, std::size_t count) {
  if (other.done < count) waiting.emplace_back([&other, count] { other.finish(count); });
}

void Stream::enqueue(std::function<void()> work) {
  // A driver's queue is finite too, and here each waiting release holds on to its pages.
  constexpr std::size_t kMostWaiting = 64;
  Stream& usual = machine().gpus[device].default_stream;
  if (waits_for_default) wait_for(usual, usual.queued());
  waiting.push_back(std::move(work));
  if (waiting.size() > kMostWaiting) finish(queued() - kMostWaiting);
}

void fail(const char* cause) {
  std::fprintf(stderr, "hetra's emulator: %s\n", cause);
  std::abort();
}

Machine& machine() {
  static RecordedMachine only;
  return only;
}

int use_context() {
  if (machine().current == nullptr) cudaSetDevice(0);
  return static_cast<int>(machine().current - machine().gpus.data());
}

Stream& stream_of(Stream* handle) {
  const int device = use_context();
  return reinterpret_cast<std::uintptr_t>(handle) > 1 ? *handle : machine().gpus[device].default_stream;
}

Fault fault() {
  const char* given = std::getenv("HETRA_EMULATOR_FAULT");
  const std::string name = given != nullptr ? given : "";
  if (name.empty() || machine().launches < setting("HETRA_EMULATOR_FAULT_AFTER", 0)) return Fault::None;
  if (name == "wrong") return Fault::Wrong;
  if (name == "no-kernel") return Fault::NoKernel;
  if (name == "full") return Fault::Full;
  throw hetra::InvalidArgument("HETRA_EMULATOR_FAULT takes wrong, no-kernel or full, not '" + name + "'");
}

int architecture() { return static_cast<int>(setting("HETRA_EMULATED_ARCHITECTURE", 900)); }

std::size_t installed_bytes() { return setting("HETRA_EMULATED_MEMORY", std::size_t{1} << 36); }

// Those of an H100, an A100 and a T4.
std::size_t most_shared_bytes() {
  return std::size_t{architecture() >= 900 ? 227U : (architecture() >= 800 ? 163U : 64U)} << 10;
}

}  // namespace emulator

void* hetra::backend::cuda::current_context() noexcept { return emulator::machine().current; }

void hetra::backend::cuda::set_current_context(void* context) noexcept {
  emulator::machine().current = static_cast<emulator::Gpu*>(context);
}

std::string hetra::backend::cuda::driver_release() { return "the emulator's"; }

emulator::Machine* emulator_machine() { return &emulator::machine(); }

std::size_t emulator_count_streams() { return emulator::machine().streams.size(); }

std::size_t emulator_kept_bytes() {
  std::size_t bytes = 0;
  for (const emulator::Gpu& gpu : emulator::machine().gpus) bytes += gpu.kept_bytes;
  return bytes;
}

emulator::Stream* emulator_create_stream(int device) {
  return &emulator::machine().streams.emplace_back(emulator::Stream{device});
}

void* emulator_produce(emulator::Stream* stream, const void* host, std::size_t bytes) {
  emulator::Gpu* former = emulator::machine().current;
  cudaSetDevice(stream->device);
  void* data = emulator::allocate(bytes);
  emulator::machine().pinned.insert(host);
  cudaMemcpyAsync(data, host, bytes, cudaMemcpyHostToDevice, stream);
  emulator::machine().pinned.erase(host);
  emulator::machine().current = former;
  return data;
}

void emulator_order(emulator::Stream* producer, emulator::Stream* consumer) {
  emulator::Gpu* former = emulator::machine().current;
  cudaSetDevice(producer->device);
  emulator::Event produced{producer->device};
  cudaEventRecord(&produced, producer);
  cudaStreamWaitEvent(consumer, &produced, 0);
  emulator::machine().current = former;
}
