#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend.hpp"
#include "faults.hpp"

namespace hetra::backend {

/// An owned array in a back end's memory. The back end must outlive it.
template <class T>
class Buffer {
 public:
  Buffer() : data_(nullptr, Release{nullptr, 0}), size_(0) {}
  /// Leaves the contents unset.
  Buffer(Memory& memory, Index size) : Buffer(memory, size, nullptr) {}
  Buffer(Memory& memory, std::span<const T> host) : Buffer(memory, std::ssize(host), host.data()) {}

  [[nodiscard]] T* data() const { return data_.get(); }
  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Rows<const T> rows(Index width) const { return {data(), size_ / width, width}; }

  void download(T* host) const {
    if (size_ > 0) data_.get_deleter().memory->download(host, data(), bytes(size_));
  }

  [[nodiscard]] std::vector<T> to_host() const {
    std::vector<T> host(size_);
    download(host.data());
    return host;
  }

 private:
  struct Release {
    Memory* memory;
    std::size_t bytes;
    void operator()(T* data) const {
      memory->release(static_cast<void*>(data));
      memory->used -= bytes;
    }
  };

  Buffer(Memory& memory, Index size, const T* host)
      : data_(nullptr, Release{&memory, bytes(size)}), size_(size) {
    if (size == 0) return;
    if (bytes(size) > memory.budget - memory.used) {
      const std::string message =
          "the work needs at least " + std::to_string(((memory.used + bytes(size)) >> 10) + 1) + " KiB of " +
          (memory.on_host() ? "" : "GPU ") + "memory at once, and the budget is " +
          std::to_string(memory.budget >> 10) + " KiB; raise it, or spread the work over more processes";
      if (memory.on_host()) throw DataError(message);
      throw OverGpuBudget(message);
    }
    data_.reset(static_cast<T*>(host != nullptr ? memory.upload(static_cast<const void*>(host), bytes(size))
                                                : memory.allocate(bytes(size))));
    memory.used += bytes(size);
  }

  static std::size_t bytes(Index size) { return static_cast<std::size_t>(size) * sizeof(T); }

  std::unique_ptr<T, Release> data_;
  Index size_;
};

template <class T>
Buffer(Memory&, const std::vector<T>&) -> Buffer<T>;

}  // namespace hetra::backend
