// The sweeps of shared/factorization.hpp. Within a sweep, a component reads only the others' old coordinates,
// so threads can take whole components or share the blocks of each. Either way, sums over a component's
// slices are formed block by block and added in block order.
#include "shared/factorization.hpp"

#include <algorithm>
#include <vector>

#include "cpu/eigen.hpp"
#include "cpu/operations.hpp"
#include "cpu/product.hpp"
#include "cpu/spreads.hpp"
#include "shared/segments.hpp"
#include "system/parallel.hpp"

namespace hetra::backend::cpu {
namespace {

Rows<const double> rows_of(const Dense& matrix) { return {matrix.data(), matrix.rows(), matrix.cols()}; }

Rows<const double> rows_of(const Dense& matrix, Index begin, Index count) {
  return {matrix.data() + begin * matrix.cols(), count, matrix.cols()};
}

Dense product(Rows<const double> left, Rows<const double> right) {
  Dense out(left.count, right.width);
  multiply(left, right, out.data());
  return out;
}

Dense transposed_product(Rows<const double> left, Rows<const double> right) {
  Dense out(left.width, right.width);
  multiply_transposed(left, right, out.data());
  return out;
}

/// One block's rows of `sparse` times `dense`.
Dense sparse_product(SparseView sparse, const Piece& block, const Dense& dense) {
  Dense out = Dense::Zero(block.count, dense.cols());
  for (Index i = 0; i < block.count; ++i) {
    double* total = &out(i, 0);
    for (Index at = sparse.offsets[block.begin + i]; at < sparse.offsets[block.begin + i + 1]; ++at) {
      const double factor = sparse.values[at];
      const double* row = &dense(sparse.columns[at], 0);
#pragma omp simd
      for (Index j = 0; j < dense.cols(); ++j) total[j] += factor * row[j];
    }
  }
  return out;
}

/// Whether threads that each take the next whole component end within a fifth of the same time.
bool divide_evenly(const std::vector<FactorizationProblem::Component>& components, int threads) {
  std::vector<double> loads(threads);
  for (const auto& component : components) {
    // Multiply-adds for each concept: |K| W, and five products with Z.
    const auto slices = static_cast<double>(component.slices);
    *std::ranges::min_element(loads) += slices * (slices + 5 * static_cast<double>(component.width));
  }
  const auto [least, most] = std::ranges::minmax(loads);
  return least >= 0.8 * most;
}

class CpuFactorization final : public Factorization {
 public:
  CpuFactorization(Threads threads, Memory& memory, const FactorizationProblem& problem, const Factors& start)
      : problem_(problem),
        offsets_(problem.slice_offsets()),
        blocks_(offsets_, kBlockSlices),
        // At the paper's sizes a whole sweep is shorter than waking the threads for its stages.
        threads_(offsets_.back() > 2 * kBlockSlices ? threads : Threads()),
        w_(ConstDenseMap(start.concepts.data(), offsets_.back(), problem.rank)),
        v_(ConstDenseMap(start.coordinates.data(), offsets_.back(), problem.rank)),
        next_v_(v_.rows(), v_.cols()),
        parts_(blocks_.size()),
        sums_(blocks_.segments()),
        spreads_(threads_, memory, blocks_, all_slices(), problem.rank) {
    const Team team = everyone();
    for_each_block(team, [&](const Piece& block, Part& part) {
      part.basis = transposed_product(slices(block), rows_of(w_, block.begin, block.count));
    });
    for_each_component(team, [&](Index k, Sums& sums) { sums.basis = total(k, &Part::basis); });
  }

  void sweep(Index count) override {
    // A thread that has a whole component keeps it in cache from stage to stage, and waits for no other.
    const bool takes_whole_components = divide_evenly(problem_.components, threads_.count);
    for (Index i = 0; i < count; ++i) {
      if (takes_whole_components) {
        parallel_for(threads_, blocks_.segments(), [this](Index k) { sweep_once({k, k + 1, Threads()}); });
      } else {
        sweep_once(everyone());
      }
      v_.swap(next_v_);
    }
  }

  Factors factors() override {
    return {{w_.data(), w_.data() + w_.size()}, {v_.data(), v_.data() + v_.size()}};
  }

 private:
  /// One block's terms of its component's sums.
  struct Part {
    Dense overlap, pull, basis, largest;
  };
  struct Sums {
    Dense basis;             // B = Z'W
    Dense basis_gram;        // B'B
    Dense pull;              // Z'G V
    Dense push;              // B A
    Dense absolute_overlap;  // |A|
    Eigen::RowVectorXd scale;
  };

  [[nodiscard]] Team everyone() const { return {0, blocks_.segments(), threads_}; }

  void sweep_once(const Team& team) {
    update_concepts(team);
    update_coordinates(team);
    normalise(team);
  }

  void update_concepts(const Team& team) {
    spreads_.update(team, w_);
    for_each_block(team, [&](const Piece& block, Part& part) {
      const Eigen::Map<const Eigen::VectorXd> weights(problem_.weights.data() + block.begin, block.count);
      const Dense weighted = weights.asDiagonal() * v_.middleRows(block.begin, block.count);
      part.overlap = transposed_product(rows_of(v_, block.begin, block.count), rows_of(weighted));
      part.pull = transposed_product(slices(block), rows_of(weighted));
    });
    for_each_component(team, [&](Index k, Sums& sums) {
      const Dense overlap = total(k, &Part::overlap);
      sums.pull = total(k, &Part::pull);
      sums.push = product(rows_of(sums.basis), rows_of(overlap));
      sums.absolute_overlap = overlap.cwiseAbs();
    });
    for_each_block(team, [&](const Piece& block, Part& part) {
      const Sums& sums = sums_[block.segment];
      const Dense spread = spreads_.of_block(&block - blocks_.items.data());
      const Dense p_plus_n = product(rows_of(spread), rows_of(sums.absolute_overlap));
      const Dense p_minus_n = product(slices(block), rows_of(sums.push));
      const Dense b = product(slices(block), rows_of(sums.pull));
      const Index first = block.begin * problem_.rank;
#pragma omp simd
      for (Index at = 0; at < b.size(); ++at) {
        w_(first + at) = multiplicative_update(w_(first + at), b(at), p_plus_n(at), p_minus_n(at));
      }
      part.basis = transposed_product(slices(block), rows_of(w_, block.begin, block.count));
    });
  }

  void update_coordinates(const Team& team) {
    for_each_component(team, [&](Index k, Sums& sums) {
      sums.basis = total(k, &Part::basis);
      sums.basis_gram = transposed_product(rows_of(sums.basis), rows_of(sums.basis));
    });
    const CoordinateStep step{problem_.weights.data(),  problem_.consensus.view(), problem_.laplacian.view(),
                              problem_.manifold_weight, problem_.consensus_weight, problem_.step_size};
    for_each_block(team, [&](const Piece& block, Part& part) {
      const Sums& sums = sums_[block.segment];
      const Dense misfit = product(rows_of(v_, block.begin, block.count), rows_of(sums.basis_gram)) -
                           product(slices(block), rows_of(sums.basis));
      const Dense agreed = sparse_product(step.consensus, block, v_);
      const Dense roughness = sparse_product(step.laplacian, block, v_);
      for (Index i = 0; i < block.count; ++i) {
        const Index slice = block.begin + i;
#pragma omp simd
        for (Index j = 0; j < v_.cols(); ++j) {
          next_v_(slice, j) =
              step.moved(v_(slice, j), step.weights[slice], misfit(i, j), agreed(i, j), roughness(i, j));
        }
      }
      part.largest = next_v_.middleRows(block.begin, block.count).cwiseAbs().colwise().maxCoeff();
    });
  }

  void normalise(const Team& team) {
    for_each_component(team, [&](Index k, Sums& sums) {
      sums.scale.setZero(problem_.rank);
      for (Index b = blocks_.first[k]; b < blocks_.first[k + 1]; ++b) {
        sums.scale = sums.scale.cwiseMax(parts_[b].largest.row(0));
      }
      for (double& scale : sums.scale) scale = column_scale(scale);
      sums.basis.array().rowwise() *= sums.scale.array();
    });
    for_each_block(team, [&](const Piece& block, Part& /*part*/) {
      const auto scale = sums_[block.segment].scale.array();
      w_.middleRows(block.begin, block.count).array().rowwise() *= scale;
      next_v_.middleRows(block.begin, block.count).array().rowwise() /= scale;
    });
  }

  [[nodiscard]] Rows<const double> slices(const Piece& block) const {
    const auto& component = problem_.components[block.segment];
    const Index first = block.begin - offsets_[block.segment];
    return {component.values.data() + first * component.width, block.count, component.width};
  }

  [[nodiscard]] std::vector<Rows<const double>> all_slices() const {
    std::vector<Rows<const double>> all(blocks_.size());
    std::ranges::transform(blocks_.items, all.begin(), [this](const Piece& block) { return slices(block); });
    return all;
  }

  [[nodiscard]] Dense total(Index k, Dense Part::*term) const {
    Dense sum = parts_[blocks_.first[k]].*term;
    for (Index b = blocks_.first[k] + 1; b < blocks_.first[k + 1]; ++b) sum += parts_[b].*term;
    return sum;
  }

  template <class Task>
  void for_each_block(const Team& team, const Task& task) {
    team.for_each_block(blocks_, [&](Index b) { task(blocks_.items[b], parts_[b]); });
  }

  template <class Task>
  void for_each_component(const Team& team, const Task& task) {
    parallel_for(team.threads, team.end - team.begin,
                 [&](Index k) { task(team.begin + k, sums_[team.begin + k]); });
  }

  const FactorizationProblem& problem_;
  std::vector<Index> offsets_;
  Pieces blocks_;
  Threads threads_;
  Dense w_, v_, next_v_;
  std::vector<Part> parts_;
  std::vector<Sums> sums_;
  Spreads spreads_;
};

}  // namespace

std::unique_ptr<Factorization> factorization(Threads threads, Memory& memory,
                                             const FactorizationProblem& problem, const Factors& start) {
  return std::make_unique<CpuFactorization>(threads, memory, problem, start);
}

}  // namespace hetra::backend::cpu
