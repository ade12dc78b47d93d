// hetra_bench: Google Benchmark over the reference workloads, named WORKLOAD/DTYPE/DEVICE. With --sweep, also
// over the shapes around them, named WORKLOAD/DTYPE/SIZE:VALUE/DEVICE. A wrong result ends the run.
#include <benchmark/benchmark.h>
#include <omp.h>

#include <iostream>
#include <memory>
#include <sstream>

#include "hetra/error.hpp"
#include "loader.hpp"
#include "workloads.hpp"

namespace hetra::bench {
namespace {

/// The inputs of the benchmark that is running. Google Benchmark calls it several times, and making and
/// checking gigabytes anew would take far longer than the measurement.
struct Current {
  std::string name;
  Prepared work;
  double error = 0;

  void prepare(const std::string& wanted, const Workload& workload, backend::Backend& device) {
    if (name == wanted) return;
    work = {};
    name = wanted;
    work = workload.prepare(device, workload.sizes);
    work.step();
    error = work.error();
    if (error <= work.tolerance) return;
    std::ostringstream message;
    message << name << " has a relative error of " << error << ", and may have " << work.tolerance;
    throw std::runtime_error(message.str());
  }
};

void register_workloads(backend::Backend& device, const std::string& device_name, bool sweeps,
                        Current& current) {
  benchmark::AddCustomContext(device_name, device.hardware());
  for (const Workload& workload : workloads(device.on_host())) {
    if (!sweeps && workload.name.find(':') != std::string::npos) continue;
    const std::string name = workload.name + "/" + device_name;
    const auto measure = [name, workload, &device, &current](benchmark::State& state) {
      current.prepare(name, workload, device);
      for ([[maybe_unused]] const auto iteration : state) {
        current.work.step();
        device.synchronize();
      }
      for (const auto& [key, value] : workload.sizes) state.counters[key] = static_cast<double>(value);
      state.counters["error"] = current.error;
      state.counters["multiply_adds"] = current.work.multiply_adds;
      state.counters["bytes"] = current.work.bytes;
    };
    benchmark::RegisterBenchmark(name.c_str(), measure)->Unit(benchmark::kMillisecond);
  }
}

void run(bool sweeps) {
  const auto cpu =
      backend::open_cpu(HETRA_MODULE_DIR, backend::chosen_cpu_level(HETRA_MODULE_DIR), omp_get_max_threads());
  std::unique_ptr<backend::Backend> cuda;
  try {
    cuda = backend::open_cuda(HETRA_MODULE_DIR, {omp_get_max_threads()});
  } catch (const DeviceError& error) {
    benchmark::AddCustomContext("cuda", error.what());
  }
  Current current;
  register_workloads(*cpu, "cpu", sweeps, current);
  if (cuda) register_workloads(*cuda, "cuda", sweeps, current);
  benchmark::RunSpecifiedBenchmarks();
}

}  // namespace
}  // namespace hetra::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const bool sweeps = argc == 2 && std::string_view(argv[1]) == "--sweep";
  if (!sweeps && benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  try {
    hetra::bench::run(sweeps);
  } catch (const std::exception& error) {
    std::cerr << "hetra_bench: " << error.what() << '\n';
    return 1;
  }
  benchmark::Shutdown();
}
