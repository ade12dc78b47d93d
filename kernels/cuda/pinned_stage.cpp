#include "cuda/pinned_stage.hpp"

#include <algorithm>
#include <cstring>

namespace hetra::backend::cuda {
namespace {

constexpr std::size_t kSlotBytes = std::size_t{1} << 23;

}  // namespace

PinnedStage::Slot& PinnedStage::free_slot() {
  Slot& slot = slots_[turn_++ % slots_.size()];
  if (!slot.bytes) {
    slot.travelled = make_event();
    void* bytes = nullptr;
    check(cudaHostAlloc(&bytes, kSlotBytes, cudaHostAllocDefault), "pinning host memory");
    slot.bytes.reset(static_cast<char*>(bytes));
  }
  check(cudaEventSynchronize(slot.travelled.get()), "waiting for a copy");
  return slot;
}

// One thread copies at a fraction of the bus's rate.
void PinnedStage::copy_on_host(void* target, const void* source, std::size_t bytes) const {
  parallel_ranges(threads_, static_cast<Index>(bytes), kLeastBytes, [&](Index begin, Index end) {
    std::memcpy(static_cast<char*>(target) + begin, static_cast<const char*>(source) + begin, end - begin);
  });
}

void PinnedStage::upload(void* target, const void* host, std::size_t bytes, cudaStream_t stream) {
  const char* action = "copying to the GPU";
  if (bytes < kLeastBytes)
    return check(cudaMemcpyAsync(target, host, bytes, cudaMemcpyHostToDevice, stream), action);
  for (std::size_t at = 0; at < bytes; at += kSlotBytes) {
    const std::size_t length = std::min(kSlotBytes, bytes - at);
    const Slot& slot = free_slot();
    copy_on_host(slot.bytes.get(), static_cast<const char*>(host) + at, length);
    check(cudaMemcpyAsync(static_cast<char*>(target) + at, slot.bytes.get(), length, cudaMemcpyHostToDevice,
                          stream),
          action);
    check(cudaEventRecord(slot.travelled.get(), stream), action);
  }
}

void PinnedStage::download(void* host, const void* source, std::size_t bytes, cudaStream_t stream) {
  const char* action = "copying from the GPU";
  if (bytes < kLeastBytes)
    return check(cudaMemcpyAsync(host, source, bytes, cudaMemcpyDeviceToHost, stream), action);
  const auto request = [&](std::size_t at) {
    const Slot& slot = free_slot();
    check(cudaMemcpyAsync(slot.bytes.get(), static_cast<const char*>(source) + at,
                          std::min(kSlotBytes, bytes - at), cudaMemcpyDeviceToHost, stream),
          action);
    check(cudaEventRecord(slot.travelled.get(), stream), action);
    return &slot;
  };
  const Slot* next = request(0);
  for (std::size_t at = 0; at < bytes; at += kSlotBytes) {
    const Slot* slot = next;
    if (at + kSlotBytes < bytes) next = request(at + kSlotBytes);
    check(cudaEventSynchronize(slot->travelled.get()), action);
    copy_on_host(static_cast<char*>(host) + at, slot->bytes.get(), std::min(kSlotBytes, bytes - at));
  }
}

}  // namespace hetra::backend::cuda
