#pragma once

#include <chrono>
#include <future>

#include "hetra/context.hpp"
#include "hetra/spelling.hpp"

namespace hetra::jobs {

/// For work that cannot report its own progress, such as a library's. It runs on another thread while this
/// one pulses. It cannot be stopped either, so a cancellation waits for it.
template <class Work>
auto while_pulsing(const Context& context, std::string_view stage, const Work& work) {
  context.pulse(stage);
  // It is deferred only if no thread can be started.
  auto result = std::async(std::launch::async | std::launch::deferred, [&, speller = Spelling::current()] {
    const Spelling spelling(speller);
    return work();
  });
  while (result.wait_for(std::chrono::milliseconds(100)) == std::future_status::timeout) context.pulse(stage);
  return result.get();
}

}  // namespace hetra::jobs
