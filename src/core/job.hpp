#pragma once

#include <chrono>
#include <string>

#include "backend.hpp"
#include "core/device_choice.hpp"
#include "hetra/context.hpp"
#include "hetra/matrix.hpp"

namespace hetra {

/// One call of the public API: the back end that does its heavy work, its progress and its timings.
class Job {
 public:
  /// Device::Auto decides from `work`. With any `inputs` on the device, the job runs there.
  Job(const Context& context, const Work& work, Location inputs = Location::Host);
  /// One that this rank shares with the context's others.
  static Job collective(const Context& context, const Work& work, Location inputs = Location::Host);

  [[nodiscard]] backend::Backend& backend() const { return *backend_; }
  [[nodiscard]] backend::Backend& host() const { return cpu_; }
  /// The host for a step of so few multiply-adds that waiting for a GPU would take longer; else the job's
  /// own.
  [[nodiscard]] backend::Backend& backend_for(double operations) const;
  /// The back end in whose memory such data lie.
  [[nodiscard]] backend::Backend& home(Location location) const {
    return location == Location::Host ? cpu_ : *backend_;
  }
  [[nodiscard]] int threads() const { return context_.threads(); }
  [[nodiscard]] Communicator& ranks() const { return *ranks_; }

  /// How many rows of so many bytes to take at once, to stay well within the memory that is left.
  [[nodiscard]] Index rows_at_once(Index bytes_each) const;
  /// Throws a DataError if the host's budget has no room for this.
  void require_memory(double bytes, std::string_view purpose) const;

  /// Ends the current stage and starts the next.
  void stage(std::string name);
  /// Tells the caller how far the stage is, and throws Cancelled if they want to stop.
  void progress(Index done, Index total) const;
  /// The same for a stage whose length is not known.
  void pulse() const { progress(0, 1); }
  /// How an iteration that the result rests on has ended.
  void stopped(const Convergence& iteration) { report_.convergence.include(iteration); }
  [[nodiscard]] Report finish();

 private:
  using Clock = std::chrono::steady_clock;

  /// For Device::Auto. These set the report's reason.
  [[nodiscard]] bool has_working_gpu();
  [[nodiscard]] bool is_faster_on_gpu(const Work& work);
  void end_stage();

  const Context& context_;
  const ContextOptions& options_;
  backend::Backend& cpu_;
  backend::Backend* backend_;
  std::shared_ptr<Communicator> ranks_ = std::make_shared<Communicator>();
  Report report_;
  Clock::time_point stage_start_;
  std::shared_ptr<void> stage_range_;
};

/// A product of extents, which may exceed 64 bits.
template <class... Extents>
double size_product(Extents... extents) {
  return (static_cast<double>(extents) * ...);
}

}  // namespace hetra
