#include "learnware/spec/neighbours.hpp"

#include <algorithm>
#include <limits>

#include "support/packet.hpp"

namespace hetra::learnware {
namespace {

struct Candidate {
  double distance = std::numeric_limits<double>::infinity();
  std::uint64_t key = 0;
  Index position = -1;
  Index copies = 0;

  [[nodiscard]] bool precedes(const Candidate& other) const {
    return std::pair(distance, key) < std::pair(other.distance, other.key);
  }
};

std::vector<Candidate> own_candidates(const ScaledRows& rows, const Matrix& probes, Copies copies) {
  backend::Backend& backend = rows.job().backend();
  std::vector<Candidate> best(probes.rows());
  rows.for_each_part([&](backend::Rows<const double> part, Index first) {
    // The longer a chunk, the more of its rows the nearest so far rules out. A GPU needs many short ones.
    const backend::Chunks chunks =
        chunks_of(part.count, backend.on_host() ? std::clamp<Index>(part.count / 64, 512, 16'384) : 512);
    Matrix found(chunks.size() * probes.rows(), 4);
    const Output<> out(backend, found);
    backend.run_grid(
        backend::FindNeighbours{
            part, Input<>(backend, probes).rows(), chunks, {out.data(), chunks.size(), 4 * probes.rows()}},
        chunks.size(), probes.rows());
    out.fetch();
    for (Index at = 0; at < found.rows(); ++at) {
      Candidate& own = best[at % probes.rows()];
      own.copies += static_cast<Index>(found(at, 2));
      const bool takes_copy = copies == Copies::Count && found(at, 2) > 0;
      const double distance = takes_copy ? 0 : found(at, 0);
      const Index position = first + static_cast<Index>(found(at, takes_copy ? 3 : 1));
      if (distance < own.distance) own = {distance, rows.order().keys[position], position, own.copies};
    }
  });
  return best;
}

}  // namespace

Neighbours find_neighbours(const ScaledRows& rows, const Matrix& probes, Copies copies) {
  Communicator& ranks = rows.job().ranks();
  const auto everyones = all_values(ranks, own_candidates(rows, probes, copies));
  Neighbours found{Matrix(probes.rows(), probes.columns()), {}, std::vector<Index>(probes.rows())};
  std::vector<Index> positions;
  std::vector<Index> won;
  for (Index p = 0; p < probes.rows(); ++p) {
    int winner = 0;
    for (int r = 0; r < ranks.size(); ++r) {
      found.copies[p] += everyones[r][p].copies;
      if (everyones[r][p].precedes(everyones[winner][p])) winner = r;
    }
    found.distances.push_back(everyones[winner][p].distance);
    if (winner != ranks.rank() || everyones[winner][p].position < 0) continue;
    positions.push_back(everyones[winner][p].position);
    won.push_back(p);
  }
  const Matrix own = rows.on_host(positions);
  for (Index k = 0; k < own.rows(); ++k) std::ranges::copy(own.row(k), found.rows.row(won[k]).begin());
  ranks.sum(found.rows);
  return found;
}

}  // namespace hetra::learnware
