// Values as bytes for other ranks. They all run one build, so the layout is that of memory.
#pragma once

#include <cstring>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "hetra/communicator.hpp"
#include "support/hash.hpp"

namespace hetra {

template <class T>
concept Plain = std::is_trivially_copyable_v<T> && !requires(T value) {
  value.data();
};

template <Plain T>
void pack(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

/// A string, span or vector, of plain values or of more such lists.
template <class List>
requires(!Plain<List>) void pack(std::string& bytes, const List& list) {
  pack(bytes, list.size());
  if constexpr (Plain<typename List::value_type>) {
    bytes.append(reinterpret_cast<const char*>(list.data()), std::span(list).size_bytes());
  } else {
    for (const auto& item : list) pack(bytes, item);
  }
}

template <class... Values>
void pack_all(std::string& bytes, const Values&... values) {
  (pack(bytes, values), ...);
}

/// Reads values in the order in which they were packed. A span comes back as a vector.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool has_more() const { return !rest_.empty(); }

  template <class T>
  T take() {
    T value{};
    if constexpr (Plain<T>) {
      copy_to(&value, sizeof(T));
    } else {
      value.resize(take<std::size_t>());
      if constexpr (Plain<typename T::value_type>) {
        copy_to(value.data(), std::span(value).size_bytes());
      } else {
        for (auto& item : value) item = take<typename T::value_type>();
      }
    }
    return value;
  }

 private:
  void copy_to(void* target, std::size_t size) {
    if (size > rest_.size()) throw InvalidArgument("the ranks did not make the same calls");
    if (size > 0) std::memcpy(target, rest_.data(), size);
    rest_.remove_prefix(size);
  }

  std::string_view rest_;
};

/// Every rank's value, by rank.
template <class T>
std::vector<T> all_values(Communicator& ranks, const T& own) {
  std::string bytes;
  pack(bytes, own);
  std::vector<T> values;
  for (const std::string& part : ranks.all_gather(std::move(bytes)))
    values.push_back(Unpacker(part).take<T>());
  return values;
}

/// Every rank's list, end to end.
template <class T>
std::vector<T> joined(Communicator& ranks, const std::vector<T>& own) {
  std::vector<T> all;
  for (const auto& list : all_values(ranks, own)) all.insert(all.end(), list.begin(), list.end());
  return all;
}

/// Rank 0's value, on every rank.
template <class T>
T from_first_rank(Communicator& ranks, const T& own) {
  return all_values(ranks, ranks.rank() == 0 ? own : T{}).front();
}

/// Throws an InvalidArgument on all ranks unless they give equal values.
template <class... Values>
void require_agreement(Communicator& ranks, std::string_view what, const Values&... values) {
  if (ranks.size() == 1) return;
  std::string bytes;
  pack_all(bytes, values...);
  const auto digests = all_values(ranks, stable_hash(bytes));
  for (const std::size_t digest : digests) {
    if (digest != digests.front())
      throw InvalidArgument(std::string("all ranks need the same ").append(what));
  }
}

}  // namespace hetra
