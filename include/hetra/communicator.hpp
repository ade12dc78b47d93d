// Processes that share a job. hetra/mpi.hpp has the communicator for MPI.
#pragma once

#include <exception>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "hetra/error.hpp"
#include "hetra/matrix.hpp"

namespace hetra {

/// Every rank must make the same collective calls in the same order. Each begins with a roll call, at which a
/// rank that has failed says so: the others then throw its error instead of waiting for it.
class HETRA_API Communicator {
 public:
  struct Place {
    int rank = 0;
    int size = 1;
    int local_rank = 0;  ///< among the ranks on this machine
    int local_size = 1;
  };

  /// One process on its own.
  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator();

  [[nodiscard]] const Place& place() const { return place_; }
  [[nodiscard]] int rank() const { return place_.rank; }
  [[nodiscard]] int size() const { return place_.size; }
  /// The rank that a domain of this name is given to.
  [[nodiscard]] int owner(std::string_view name) const;
  /// This rank's share of a list, such as of files. The shares follow one another in the order of the ranks.
  [[nodiscard]] std::span<const std::string> share_of(std::span<const std::string> items) const;
  /// What this rank has contributed to collective calls so far, roll calls included.
  [[nodiscard]] Index bytes_sent() const { return bytes_sent_; }

  /// Adds up over the ranks, in place. All get the same bits.
  void sum(std::span<double> values);
  void sum(Matrix& values) { sum(std::span(values.data(), values.rows() * values.columns())); }
  [[nodiscard]] Index total(Index count);
  /// Every rank's bytes, by rank.
  [[nodiscard]] std::vector<std::string> all_gather(std::string bytes);
  /// Sends parts[r] to rank r, and returns what each rank sent to this one.
  [[nodiscard]] std::vector<std::string> exchange(std::vector<std::string> parts);

  /// Runs `work` on every rank. If it throws on any, all throw the error of the lowest such rank. hetra's
  /// collective calls do this themselves; put your own steps between them, such as reading, inside it too.
  template <class Work>
  auto together(const Work& work) {
    if constexpr (std::is_void_v<decltype(work())>) {
      run_together(work);
    } else {
      std::optional<decltype(work())> result;
      run_together([&] { result.emplace(work()); });
      return *std::move(result);  // NOLINT(bugprone-unchecked-optional-access): or it has thrown
    }
  }

 protected:
  /// For a transport, which overrides the three primitives. They are called only with two ranks or more.
  void set_place(const Place& place) { place_ = place; }
  virtual void do_sum(std::span<double> values);
  virtual std::vector<std::string> do_all_gather(const std::string& bytes);
  virtual std::vector<std::string> do_exchange(std::vector<std::string> parts);

 private:
  void run_together(const std::function<void()>& work);
  /// `failure` is empty unless this rank has failed.
  void roll_call(std::size_t purpose, const std::string& failure = {});

  Place place_;
  Index bytes_sent_ = 0;
  std::exception_ptr common_failure_;  ///< the last that all ranks know of
};

}  // namespace hetra
