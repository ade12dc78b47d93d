#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "emulator.hpp"

namespace emulator {
namespace {

const auto kPage = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));

struct Allocation {
  char* pages;  // with a guard page before and after
  std::size_t page_bytes;
  std::size_t bytes;
  int device;
  Pool* pool;
};

std::map<const char*, Allocation> allocations;

void protect_all(int device, int access) {
  for (const auto& [data, allocation] : allocations) {
    if (allocation.device == device) mprotect(allocation.pages, allocation.page_bytes, access);
  }
}

/// Of the allocation within which the range lies.
auto entry_of(const void* data, std::size_t bytes) {
  const char* begin = static_cast<const char*>(data);
  auto found = allocations.upper_bound(begin);
  if (found == allocations.begin()) return allocations.end();
  --found;
  return begin + bytes <= found->first + found->second.bytes ? found : allocations.end();
}

void set_kept(Pool& pool, std::size_t bytes) {
  machine().gpus[pool.device].kept_bytes += bytes - std::exchange(pool.kept_bytes, bytes);
}

}  // namespace

void* allocate(std::size_t bytes, Pool* pool) {
  Gpu& gpu = machine().gpus[use_context()];
  if (fault() == Fault::Full || bytes > installed_bytes() - gpu.bytes) return nullptr;
  const std::size_t page_bytes = (bytes + kPage - 1) / kPage * kPage;
  void* mapping = mmap(nullptr, page_bytes + 2 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  char* pages = static_cast<char*>(mapping) + kPage;
  mprotect(pages, page_bytes, PROT_READ | PROT_WRITE);
  std::memset(pages, fault() == Fault::Wrong ? 0 : 0xff, page_bytes);
  mprotect(pages, page_bytes, PROT_NONE);
  char* data = pages + page_bytes - bytes;
  allocations[data] = {pages, page_bytes, bytes, use_context(), pool};
  if (pool != nullptr) set_kept(*pool, pool->kept_bytes - std::min(pool->kept_bytes, bytes));
  gpu.bytes += bytes;
  gpu.peak_bytes = std::max(gpu.peak_bytes, gpu.bytes);
  return data;
}

void release(void* data, Stream& stream) {
  const Allocation allocation = allocations.at(static_cast<char*>(data));
  machine().gpus[allocation.device].bytes -= allocation.bytes;
  if (allocation.pool != nullptr) set_kept(*allocation.pool, allocation.pool->kept_bytes + allocation.bytes);
  stream.enqueue([data, allocation] {
    watch::forget(data);
    munmap(allocation.pages - kPage, allocation.page_bytes + 2 * kPage);
    allocations.erase(static_cast<char*>(data));
  });
}

void trim(Pool& pool) { set_kept(pool, 0); }

int device_of(const void* data, std::size_t bytes) {
  const auto found = entry_of(data, bytes);
  return found != allocations.end() ? found->second.device : -1;
}

std::span<const char> allocation_of(const void* data, std::size_t bytes, int device) {
  const auto found = entry_of(data, bytes);
  if (found == allocations.end() || found->second.device != device) return {};
  return {found->first, found->second.bytes};
}

void on_device(int device, const std::function<void()>& work) {
  protect_all(device, PROT_READ | PROT_WRITE);
  work();
  protect_all(device, PROT_NONE);
}

}  // namespace emulator
