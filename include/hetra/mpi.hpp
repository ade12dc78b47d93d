// hetra on an MPI communicator. All of it is inline, so it is compiled against the caller's own MPI.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <limits>
#include <memory>

#include "hetra/communicator.hpp"

namespace hetra {

/// Works on a duplicate of the communicator, so the caller's messages and hetra's cannot meet. MPI is called
/// only from the thread that calls hetra, for which MPI_THREAD_FUNNELED is enough.
class MpiCommunicator final : public Communicator {
 public:
  /// Collective.
  explicit MpiCommunicator(MPI_Comm communicator) {
    int is_initialized = 0;
    MPI_Initialized(&is_initialized);
    if (is_initialized == 0 || communicator == MPI_COMM_NULL)
      throw InvalidArgument("MPI must be initialized, and the communicator must not be null");
    check(MPI_Comm_dup(communicator, &own_));
    check(MPI_Comm_set_errhandler(own_, MPI_ERRORS_RETURN));
    Place found;
    MPI_Comm machine = MPI_COMM_NULL;
    check(MPI_Comm_split_type(own_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine));
    MPI_Comm_rank(own_, &found.rank);
    MPI_Comm_size(own_, &found.size);
    MPI_Comm_rank(machine, &found.local_rank);
    MPI_Comm_size(machine, &found.local_size);
    MPI_Comm_free(&machine);
    set_place(found);
  }

  ~MpiCommunicator() override {
    int is_finalized = 0;
    MPI_Finalized(&is_finalized);
    if (is_finalized == 0) MPI_Comm_free(&own_);
  }

 private:
  // MPI counts in int.
  static constexpr std::size_t kMostAtOnce = std::size_t{1} << 30;

  static void check(int status) {
    if (status == MPI_SUCCESS) return;
    std::string text(MPI_MAX_ERROR_STRING, '\0');
    int length = 0;
    MPI_Error_string(status, text.data(), &length);
    throw DeviceError("MPI failed: " + text.substr(0, length));
  }

  static int count_from(std::size_t first, std::size_t size) {
    return static_cast<int>(std::min(kMostAtOnce, size - first));
  }

  // MPI_Allreduce does not promise every rank the same bits, and the ranks' control flow depends on them.
  void do_sum(std::span<double> values) override {
    for (std::size_t first = 0; first < values.size(); first += kMostAtOnce) {
      double* part = values.data() + first;
      const int count = count_from(first, values.size());
      check(MPI_Reduce(rank() == 0 ? MPI_IN_PLACE : part, rank() == 0 ? part : nullptr, count, MPI_DOUBLE,
                       MPI_SUM, 0, own_));
      check(MPI_Bcast(part, count, MPI_DOUBLE, 0, own_));
    }
  }

  std::vector<std::string> do_all_gather(const std::string& bytes) override {
    const auto own_size = static_cast<Index>(bytes.size());
    std::vector<Index> sizes(size());
    check(MPI_Allgather(&own_size, 1, MPI_INT64_T, sizes.data(), 1, MPI_INT64_T, own_));
    std::vector<int> starts{0};
    for (const Index bytes_of_rank : sizes) {
      if (bytes_of_rank > std::numeric_limits<int>::max() - starts.back())
        throw DataError("the ranks would gather more than 2 GiB on each of them");
      starts.push_back(starts.back() + static_cast<int>(bytes_of_rank));
    }
    const std::vector<int> counts(sizes.begin(), sizes.end());
    std::string all(starts.back(), '\0');
    check(MPI_Allgatherv(bytes.data(), counts[rank()], MPI_BYTE, all.data(), counts.data(), starts.data(),
                         MPI_BYTE, own_));
    std::vector<std::string> parts(size());
    for (int r = 0; r < size(); ++r) parts[r] = all.substr(starts[r], counts[r]);
    return parts;
  }

  std::vector<std::string> do_exchange(std::vector<std::string> parts) override {
    std::vector<Index> sent(size());
    std::vector<Index> expected(size());
    for (int r = 0; r < size(); ++r) sent[r] = static_cast<Index>(parts[r].size());
    check(MPI_Alltoall(sent.data(), 1, MPI_INT64_T, expected.data(), 1, MPI_INT64_T, own_));
    std::vector<std::string> received(size());
    std::vector<MPI_Request> requests;
    for (int r = 0; r < size(); ++r) {
      received[r].resize(expected[r]);
      for (std::size_t at = 0; at < received[r].size(); at += kMostAtOnce) {
        check(MPI_Irecv(received[r].data() + at, count_from(at, received[r].size()), MPI_BYTE, r, 0, own_,
                        &requests.emplace_back()));
      }
      for (std::size_t at = 0; at < parts[r].size(); at += kMostAtOnce) {
        check(MPI_Isend(parts[r].data() + at, count_from(at, parts[r].size()), MPI_BYTE, r, 0, own_,
                        &requests.emplace_back()));
      }
    }
    check(MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE));
    return received;
  }

  MPI_Comm own_ = MPI_COMM_NULL;
};

/// For `ContextOptions::communicator`. Collective.
inline std::shared_ptr<Communicator> over_mpi(MPI_Comm communicator) {
  return std::make_shared<MpiCommunicator>(communicator);
}

}  // namespace hetra
