// The kernels are compiled with -fsanitize=thread, which makes each load and store call a hook. This file has
// those hooks in place of the sanitizer's library, which knows only the host's rules.
#include "watch.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "emulator.hpp"

namespace emulator::watch {
namespace {

using Address = std::uintptr_t;
constexpr Address kWord = 4;

Address address_of(const void* data) { return reinterpret_cast<Address>(data); }

struct Range {
  Address begin = 0, end = 0;

  Range() = default;
  Range(Address first, std::size_t bytes) : begin(first), end(first + bytes) {}
  [[nodiscard]] bool holds(Address first, std::size_t bytes) const {
    return first >= begin && first + bytes <= end;
  }
};

struct Access {
  std::uint64_t stretch : 53;
  std::uint64_t thread : 10;
  std::uint64_t by_several : 1;  ///< other lanes of the warp read it too, in that stretch
};

/// Of one word. Zeros stand for no access. Of the reads since the write, one is enough: warps run one after
/// another, so a read that is not ordered before the next is not ordered before any later warp's write
/// either.
struct History {
  Access written, read;
};

/// A stretch of memory, with the history of each word in pages that exist only once they are touched.
class Region : public Range {
 public:
  Region(Range range, bool shared) : Range(range), is_shared(shared) {
    void* pages =
        mmap(nullptr, bytes(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) fail("no room for the history of an allocation");
    words_ = static_cast<History*>(pages);
  }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() { munmap(words_, bytes()); }

  History& word(Address at) { return words_[at / kWord - begin / kWord]; }
  /// Threads may write neighbouring bytes of one word.
  History& byte(Address at) { return single_bytes_[at]; }

  const bool is_shared;

 private:
  [[nodiscard]] std::size_t bytes() const { return ((end - begin) / kWord + 2) * sizeof(History); }

  History* words_;
  std::unordered_map<Address, History> single_bytes_;
};

/// Where this program or module lies in memory.
struct Image {
  Address base = 0;
  Range constants;
  Range zeroed;  ///< the statics without a value, which is what `__shared__` makes

  Image() {
    Dl_info own{};
    dladdr(reinterpret_cast<const void*>(&address_of), &own);
    base = address_of(own.dli_fbase);
    dl_iterate_phdr(
        [](dl_phdr_info* info, std::size_t, void* self) { return static_cast<Image*>(self)->take(*info); },
        this);
  }

  int take(const dl_phdr_info& info) {
    bool is_own = false;
    for (const auto& segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
      if (segment.p_type != PT_LOAD) continue;
      const Address start = info.dlpi_addr + segment.p_vaddr;
      is_own = is_own || Range(start, segment.p_memsz).holds(reinterpret_cast<Address>(&address_of), 1);
      zeroed = {start + segment.p_filesz, segment.p_memsz - segment.p_filesz};  // the last segment has them
    }
    constants = {base, zeroed.begin - base};
    return static_cast<int>(is_own);
  }
};

class Watcher {
 public:
  void begin_launch(int device, Range dynamic_shared) {
    device_ = device;
    launch_ = ++stretch_;
    dynamic_.emplace(dynamic_shared, true);
    recent_ = {&*dynamic_, &statics_};
  }
  void begin_block() { block_ = phase_ = ++stretch_; }
  void begin_phase() { phase_ = ++stretch_; }
  void begin_stretch() { ++stretch_; }
  void enter_thread(unsigned thread) { thread_ = thread; }
  void forget(Address allocation) { allocations_.erase(allocation); }

  void check(Address first, std::size_t bytes, bool writes, const void* code) {
    if (!writes && image_.constants.holds(first, bytes)) return;
    Region* region = region_of(first, bytes);
    if (region == nullptr)
      report(writes ? "a write" : "a read", "of host memory, of another GPU's, or outside an allocation",
             code);
    if (bytes < kWord) return check(region->byte(first), region->is_shared, writes, code);
    for (Address at = first; at < first + bytes; at += kWord)
      check(region->word(at), region->is_shared, writes, code);
  }

 private:
  Region* region_of(Address first, std::size_t bytes) {
    for (Region* region : recent_) {
      if (region->holds(first, bytes)) return region;
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto allocation = allocation_of(reinterpret_cast<const void*>(first), bytes, device_);
    if (allocation.empty()) return nullptr;
    const Range range(address_of(allocation.data()), allocation.size());
    return recent_.emplace_back(&allocations_.try_emplace(range.begin, range, false).first->second);
  }

  /// Whether nothing orders it before the current thread's access. Each block has its own shared memory.
  [[nodiscard]] bool is_concurrent(Access earlier, bool is_shared) const {
    if (earlier.stretch < phase_) return !is_shared && earlier.stretch >= launch_ && earlier.stretch < block_;
    if (earlier.thread / kWarp != thread_ / kWarp) return true;
    return earlier.stretch == stretch_ && (earlier.thread != thread_ || earlier.by_several != 0);
  }

  void check(History& history, bool is_shared, bool writes, const void* code) const {
    const char* place = is_shared ? "in shared memory" : "in global memory";
    if (is_concurrent(history.written, is_shared))
      report(writes ? "a race of two writes" : "a race of a read with an earlier write", place, code);
    const bool is_read_by_other = is_concurrent(history.read, is_shared);
    const Access own{stretch_ & ((std::uint64_t{1} << 53) - 1), thread_ & 1023U, 0};
    if (writes) {
      if (is_read_by_other) report("a race of a write with an earlier read", place, code);
      history = {own, {}};
    } else if (is_shared && history.written.stretch < block_) {
      report("a read", "of shared memory that its block has not written", code);
    } else if (is_read_by_other) {
      history.read.by_several = 1;
    } else {
      history.read = own;
    }
  }

  [[noreturn]] void report(const char* what, const char* where, const void* code) const {
    Dl_info module{};
    dladdr(code, &module);
    std::fprintf(stderr,
                 "hetra's emulator: %s %s, by thread %u. For its place, run: addr2line -Cfie %s %#zx\n", what,
                 where, thread_, module.dli_fname, address_of(code) - address_of(module.dli_fbase) - 1);
    std::abort();
  }

  Image image_;
  Region statics_{image_.zeroed, true};
  std::optional<Region> dynamic_;
  std::map<Address, Region> allocations_;
  std::vector<Region*> recent_;  ///< those that this launch has touched
  int device_ = 0;
  unsigned thread_ = 0;
  /// Stretches are numbered as they run. The others are the first of the current launch, block and phase.
  std::uint64_t stretch_ = 0, launch_ = 0, block_ = 0, phase_ = 0;
};

Watcher& watcher() {
  static auto* const only = new Watcher;  // memory may be released while the process ends
  return *only;
}

// The hooks are also called from the host's side of the .cu files, on any thread.
[[gnu::tls_model("initial-exec")]] thread_local bool is_on = false;
Range own_stack;

void check(const void* data, std::size_t bytes, bool writes, const void* code) {
  if (bytes == 0 || own_stack.holds(address_of(data), bytes)) return;
  // The linker may have given the containers' code the hooks too.
  const bool was_on = std::exchange(is_on, false);
  watcher().check(address_of(data), bytes, writes, code);
  is_on = was_on;
}

}  // namespace

void begin_launch(int device, std::span<const double> dynamic_shared) {
  watcher().begin_launch(device, {address_of(dynamic_shared.data()), dynamic_shared.size_bytes()});
}
void begin_block() { watcher().begin_block(); }
void begin_phase() { watcher().begin_phase(); }
void begin_stretch() { watcher().begin_stretch(); }

void enter_thread(unsigned thread, const void* stack, std::size_t stack_bytes) {
  watcher().enter_thread(thread);
  own_stack = {address_of(stack), stack_bytes};
}

bool set_watching(bool is_watching) { return std::exchange(is_on, is_watching); }
void read(const void* data, std::size_t bytes, const void* code) { check(data, bytes, false, code); }
void write(const void* data, std::size_t bytes, const void* code) { check(data, bytes, true, code); }
void forget(const void* allocation) { watcher().forget(address_of(allocation)); }

// NOLINTBEGIN(bugprone-reserved-identifier): these are the sanitizer's names
extern "C" {
#define HETRA_HOOK(name, bytes, writes)                                 \
  void __tsan_##name(const void* data) {                                \
    if (is_on) check(data, bytes, writes, __builtin_return_address(0)); \
  }
#define HETRA_HOOKS(bytes)                        \
  HETRA_HOOK(read##bytes, bytes, false)           \
  HETRA_HOOK(write##bytes, bytes, true)           \
  HETRA_HOOK(unaligned_read##bytes, bytes, false) \
  HETRA_HOOK(unaligned_write##bytes, bytes, true)
HETRA_HOOKS(1)
HETRA_HOOKS(2)
HETRA_HOOKS(4)
HETRA_HOOKS(8)
HETRA_HOOKS(16)

void __tsan_read_range(const void* data, std::size_t bytes) {
  if (is_on) check(data, bytes, false, __builtin_return_address(0));
}
void __tsan_write_range(const void* data, std::size_t bytes) {
  if (is_on) check(data, bytes, true, __builtin_return_address(0));
}
void __tsan_init() {}
void __tsan_vptr_update(void** /*place*/, void* /*table*/) {}
void __tsan_vptr_read(void** /*place*/) {}
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace emulator::watch
