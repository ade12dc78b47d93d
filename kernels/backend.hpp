// The contract between the algorithms and the hardware.
//
// Raw pointers and `Rows` point into the back end's memory; spans and vectors are on the host. Operations
// run in order but may return early: `download` and `synchronize` wait for them. Inputs are finite and no
// extent is zero, though a segment may be empty. Results do not depend on the number of threads.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "shared/batch/draws.hpp"
#include "shared/batch/task.hpp"
#include "shared/batch/valleys.hpp"
#include "shared/equation_tasks.hpp"
#include "shared/information_task.hpp"
#include "shared/krylov_tasks.hpp"
#include "shared/quadrature_tasks.hpp"
#include "shared/rows.hpp"
#include "shared/sparse.hpp"
#include "shared/table_tasks.hpp"
#include "system/parallel.hpp"

namespace hetra::backend {

/// Weighted point sets, one after another: set s has rows [offsets[s], offsets[s + 1]).
template <class T>
struct Embeddings {
  Rows<const T> points;
  const T* weights = nullptr;
  std::span<const Index> offsets;
};

/// Sums over x of the kernel and of the kernel times x, for each reduced point z_j.
struct Moments {
  double* sums = nullptr;     ///< m: sum_i k(x_i, z_j)
  double* moments = nullptr;  ///< m x d: sum_i k(x_i, z_j) x_i
};

/// The Gram matrices of [X Z y], one to a row, with the variances of the mixed model.
struct DomainGrams {
  const double* grams = nullptr;
  Index domains = 0;
  Index global = 0;
  Index varying = 0;
  double noise_variance = 0;
  const double* effect_covariance = nullptr;  ///< q x q
};

/// Each domain's own estimate. A singular domain gets zeros.
struct DomainEstimates {
  double* coefficients = nullptr;          ///< M x (p + q)
  double* covariances = nullptr;           ///< M x q x q, of the varying coefficients
  std::int32_t* dependent_term = nullptr;  ///< M: the first column that the earlier ones explain, or -1
};

/// Work on each domain that gives a row of results, and work whose results are summed.
using DomainMap =
    std::variant<ReduceGram, DomainLikelihood, MixtureAssignment, WithinResiduals, PredictEffects>;
using DomainSum = std::variant<WeightedGram, ScoreSpread, MixtureSums, MixtureInformation>;

template <class... Tasks>
TaskShape shape_of(const std::variant<Tasks...>& task) {
  return std::visit([](const auto& chosen) { return chosen.shape(); }, task);
}

using TableTask =
    std::variant<CopyCells<double>, CopyCells<float>, FindInvalid<double>, FindInvalid<float>, FindExtremes,
                 SumPowers, ScaleCells, RowKeys, FillMissing, SumMisses, FindNeighbours, NarrowCells,
                 HashRows, SumRows, SubtractMeans,
                 // Of a mixed model's rows and equations.
                 WhitenRows, PredictRows, ExpandLevels, ExpandLevelsByJets, ReweighRows, RowConstants,
                 NuisanceSlopes, PearsonSquares, WhitenVisits, VisitSlopes, EvaluateNodes, WeighNodes,
                 AverageNodes, CompleteNodes, CoupleUnknowns, CoupleColumns, ReduceColumns, AssembleSchur,
                 AddSchurPieces, InvertComponents, MultiplyComponents, CompleteComponents, PullCouplings,
                 CompleteLevels, RowVariances, SolveLevels, ReduceScores, SubstituteBack, MapEffects,
                 // Of the Krylov solver.
                 MultiplySparse, SampleProduct, SumProducts, StepColumns, DrawProbes, AssembleNeighbours,
                 RootComponents,
                 // Of batches of replicates.
                 DrawEffects, DrawResponses, DrawValleys>;

inline Index list_length_of(const TableTask& task) {
  return std::visit(
      []<class Task>(const Task& chosen) -> Index {
        if constexpr (TeamTask<Task>) return chosen.list_length();
        return 0;
      },
      task);
}

/// Segment s has the domains members[offsets[s]] to members[offsets[s + 1] - 1].
struct DomainSegments {
  const Index* members = nullptr;  ///< null stands for 0, 1, 2, ...
  std::span<const Index> offsets;
};

/// The two factors of Z ~ V W'Z, for all components one under another; each is slices x rank.
struct Factors {
  std::vector<double> concepts;     ///< W >= 0
  std::vector<double> coordinates;  ///< V
};

/// Concept factorization of several components. A slice is one reduced point's values on one component;
/// slices are numbered through all components, and those of one point are pulled towards their mean.
struct FactorizationProblem {
  struct Component {
    Index slices = 0;
    Index width = 0;
    std::vector<double> values;  ///< slices x width
  };
  std::vector<Component> components;
  std::vector<double> weights;  ///< of each slice
  SparseRows consensus;         ///< V* = consensus V
  SparseRows laplacian;
  Index rank = 0;
  double manifold_weight = 0;
  double consensus_weight = 0;
  double step_size = 0;

  /// Component k has slices [offsets[k], offsets[k + 1]).
  [[nodiscard]] std::vector<Index> slice_offsets() const {
    std::vector<Index> offsets{0};
    for (const auto& component : components) offsets.push_back(offsets.back() + component.slices);
    return offsets;
  }
};

/// A factorization whose state stays in the back end's memory between sweeps. It keeps |K| only where the
/// budget has room to spare, and is otherwise linear in the slices. The problem and the back end must outlive
/// it.
class Factorization {
 public:
  virtual ~Factorization() = default;
  /// Each sweep is a multiplicative update of W, a gradient step on V and a rescaling of both.
  virtual void sweep(Index count) = 0;
  [[nodiscard]] virtual Factors factors() = 0;
};

/// What `cholesky` leaves in place of a matrix.
enum class Leave { Factor, Inverse };

enum class Operation {
  Copy,
  KernelMatrix,
  KernelMoments,
  EmbeddingProducts,
  MixtureDensities,
  Nearest,
  ApplyMap,
  Factorization,
  SegmentGram,
  DomainGls,
  PairDistances,
  MapDomains,
  SumDomains,
  RunGrid,
  Cholesky,
  FitResponses,
};

/// As much of a call as decides which of a GPU's kernels run.
struct Usage {
  Operation operation;
  std::size_t variant = 0;  ///< the task's place in its list, or 1 for single precision or an inverse
  /// The columns, the terms, the effects, a task's cells, its lists' length, or the slices of the longest
  /// component.
  Index size = 0;
};

struct Settings {
  Threads threads;
  /// A GPU's number. Without one it is `local_rank` modulo the GPUs, or failing that the current GPU.
  std::optional<int> gpu;
  std::optional<int> local_rank;
  std::optional<void*> stream;  ///< the caller's cudaStream_t; without one the back end makes its own
};

class Memory {
 public:
  virtual ~Memory() = default;
  /// Whether host pointers may be passed as they are.
  [[nodiscard]] virtual bool on_host() const = 0;
  [[nodiscard]] virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* data) noexcept = 0;
  /// Allocates a copy. It need not wait for the operations before it, so the two can overlap.
  [[nodiscard]] virtual void* upload(const void* host, std::size_t bytes) = 0;
  virtual void download(void* host, const void* source, std::size_t bytes) = 0;
  virtual void synchronize() = 0;
  /// Gives the system the memory that has been released, and is being kept for later allocations.
  virtual void trim() {}
  /// Throws an InvalidArgument if a caller's pointer is known not to be in this memory.
  virtual void require_own(const void* /*data*/) const {}

  /// How many of these the budget still has room for.
  template <class T>
  [[nodiscard]] Index room() const {
    return static_cast<Index>(std::min<std::size_t>((budget - used) / sizeof(T), Index{1} << 60));
  }

  /// Bytes that `Buffer`s hold, and may hold.
  std::size_t used = 0;
  std::size_t budget = std::numeric_limits<std::size_t>::max();
};

/// The kernel is k(x, y) = exp(-gamma |x - y|^2) throughout.
class Backend : public Memory {
 public:
  /// The instruction set, or the GPU's name.
  [[nodiscard]] virtual std::string hardware() const = 0;
  /// What else a bug report needs, as names and values.
  [[nodiscard]] virtual std::vector<std::pair<std::string, std::string>> details() const { return {}; }
  /// Whether this one can stand for a new one with those settings. If so, it measures its budget again.
  [[nodiscard]] virtual bool resume(const Settings& /*settings*/) { return false; }

  /// If set, a GPU calls this before each operation. It may itself use the back end, or throw.
  std::function<void(const Usage&)> before_use;

  /// out[i][j] = k(x_i, y_j).
  virtual void kernel_matrix(Rows<const double> x, Rows<const double> y, double gamma, double* out) = 0;

  /// The data terms of the reduced-set gradient. The n x m kernel matrix is never stored.
  virtual void kernel_moments(Rows<const double> x, Rows<const double> z, double gamma, Moments out) = 0;
  virtual void kernel_moments(Rows<const float> x, Rows<const float> z, double gamma, Moments out) = 0;

  /// out[s][t] = a_s' K(X_s, Y_t) b_t. The kernel matrix is never stored.
  virtual void embedding_products(const Embeddings<double>& x, const Embeddings<double>& y, double gamma,
                                  double* out) = 0;
  virtual void embedding_products(const Embeddings<float>& x, const Embeddings<float>& y, double gamma,
                                  double* out) = 0;

  /// out[i][s] = log sum over set s of exp(weight_a - |x_i - point_a|^2), without underflow. The weights are
  /// logarithms, and no set is empty.
  virtual void mixture_densities(Rows<const double> x, const Embeddings<double>& mixtures, double* out) = 0;

  /// Each row's nearest centre, the first of equals, and the squared distance to it.
  virtual void nearest(Rows<const double> x, Rows<const double> centres, Index* index, double* distance) = 0;

  /// out = x map.
  virtual void apply_map(Rows<const double> x, Rows<const double> map, double* out) = 0;

  [[nodiscard]] virtual std::unique_ptr<Factorization> factorization(const FactorizationProblem& problem,
                                                                     const Factors& start) = 0;

  /// grams[s] = R_s' R_s, where R_s is rows [offsets[s], offsets[s + 1]).
  virtual void segment_gram(Rows<const double> rows, std::span<const Index> offsets, double* grams) = 0;

  /// Domain GLS. It equals OLS on G = [X Z], with covariance noise [(G'G)^-1]_zz + effect_covariance.
  virtual void domain_gls(const DomainGrams& domains, DomainEstimates out) = 0;

  /// (t_i - t_j)' (S_i + S_j)^-1 (t_i - t_j) at `pair_index(i, j, M)`, for M >= 2 rows t_i and their
  /// covariances S_i. Only the pairs with i < `leading` are written, and 1 <= leading < M. A pair whose sum
  /// is not positive definite gets infinity.
  virtual void pair_distances(Rows<const double> estimates, const double* covariances, Index leading,
                              double* out) = 0;

  /// Replaces the lower triangle of a positive definite matrix L L' by that of L or of the matrix's inverse,
  /// and writes the diagonal of L. If the matrix is not definite, the last of those is NaN. What lies above
  /// the diagonal is not read, and may be overwritten.
  virtual void cholesky(Rows<double> matrix, Leave result, double* diagonal) = 0;

  /// out[i] is the task's result for rows[i].
  virtual void map_domains(const DomainMap& task, Rows<const double> rows, double* out) = 0;

  /// out[s] is the sum of the task's results over the rows of segment s.
  virtual void sum_domains(const DomainSum& task, Rows<const double> rows, const DomainSegments& segments,
                           double* out) = 0;

  /// Calls task(i, j) for every i < rows and j < columns, in any order.
  virtual void run_grid(const TableTask& task, Index rows, Index columns) = 0;

  /// Each response's whole fit, which does not depend on the others. `on_host` is a copy of the task's
  /// design.
  virtual void fit_responses(const FitResponses& task, const BatchDesign& on_host) = 0;
};

}  // namespace hetra::backend

/// The one symbol that a back-end module exports. The caller owns the result; failure throws.
extern "C" __attribute__((visibility("default"))) hetra::backend::Backend* hetra_create_backend(
    const hetra::backend::Settings* settings);
