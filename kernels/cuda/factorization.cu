// The sweeps of shared/factorization.hpp. The products' tiles are listed once, so each stage is one launch
// for all components, and a whole sweep is replayed as one graph.
#include <algorithm>
#include <deque>
#include <vector>

#include "cuda/factorization_kernels.cuh"
#include "cuda/for_each.cuh"
#include "cuda/operations.hpp"
#include "cuda/spreads.hpp"

namespace hetra::backend::cuda {
namespace {

Strided rows_of(Rows<const double> matrix) { return {matrix.data, matrix.count, matrix.width, 1}; }
Strided columns_of(Rows<const double> matrix) { return {matrix.data, matrix.width, 1, matrix.width}; }

/// Products that do not depend on one another, and so share a launch.
class ProductBatch {
 public:
  explicit ProductBatch(Device& device) : device_(device), sums_(device) {}

  /// out[i][j] = left_i . right_j
  void add(const Strided& left, const Strided& right, Index depth, double* out) {
    const auto from = [](Strided side, Index item, Index k) {
      side.data += item * side.item_step + k * side.depth_step;
      side.items -= item;
      return side;
    };
    const Index length = std::max<Index>(256, ceil_div(depth, 64));
    double* part = sums_.parts_of(out, left.items * right.items, ceil_div(depth, length));
    for (Index k = 0; k < depth; k += length, part += left.items * right.items) {
      for (Index i = 0; i < left.items; i += FactorTile::kRows) {
        for (Index j = 0; j < right.items; j += FactorTile::kColumns) {
          tasks_.add({from(left, i, k), from(right, j, k), std::min(length, depth - k),
                      part + i * right.items + j, right.items});
        }
      }
    }
  }

  [[nodiscard]] PartSums& sums() { return sums_; }

  void run() {
    tasks_.run(device_, grouped_products, kFactorThreads);
    sums_.run();
  }

 private:
  Device& device_;
  PartSums sums_;
  TaskList<ProductTask> tasks_;
};

class DeviceSparseRows {
 public:
  DeviceSparseRows(Device& device, const SparseRows& rows)
      : offsets_(device, rows.offsets), columns_(device, rows.columns), values_(device, rows.values) {}

  [[nodiscard]] SparseView view() const { return {offsets_.data(), columns_.data(), values_.data()}; }

 private:
  Buffer<Index> offsets_;
  Buffer<Index> columns_;
  Buffer<double> values_;
};

void weigh_coordinates(Device& device, const SweepState& state) {
  for_each_index(device, state.slices * state.rank, [=] __device__(Index at) {
    state.weighted_v[at] = state.step.weights[at / state.rank] * state.v[at];
  });
}

/// A column of zeros changes no sweep.
std::vector<double> with_even_width(const FactorizationProblem::Component& component) {
  const Index width = round_up(component.width, 2);
  std::vector<double> values(component.slices * width);
  for (Index i = 0; i < component.slices; ++i)
    std::copy_n(&component.values[i * component.width], component.width, &values[i * width]);
  return values;
}

std::vector<Index> component_of_slices(const FactorizationProblem& problem) {
  std::vector<Index> component;
  for (Index k = 0; k < std::ssize(problem.components); ++k) {
    component.insert(component.end(), problem.components[k].slices, k);
  }
  return component;
}

class CudaFactorization final : public Factorization {
 public:
  CudaFactorization(Device& device, const FactorizationProblem& problem, const Factors& start)
      : device_(device),
        offsets_(device, problem.slice_offsets()),
        component_(device, component_of_slices(problem)),
        w_(device, start.concepts),
        v_(device, start.coordinates),
        consensus_(device, problem.consensus),
        laplacian_(device, problem.laplacian) {
    const Index squares = std::ssize(problem.components) * problem.rank * problem.rank;
    state_ = {.slices = component_.size(),
              .rank = problem.rank,
              .offsets = offsets_.data(),
              .component = component_.data(),
              .step = {keep(problem.weights), consensus_.view(), laplacian_.view(), problem.manifold_weight,
                       problem.consensus_weight, problem.step_size},
              .w = w_.data(),
              .v = v_.data(),
              .next_v = keep(v_.size()),
              .weighted_v = keep(v_.size()),
              .spread = keep(v_.size()),
              .signed_spread = keep(v_.size()),
              .pull = keep(v_.size()),
              .overlap = keep(squares),
              .basis_gram = keep(squares)};
    const auto offsets = problem.slice_offsets();
    std::vector<Rows<const double>> slices;
    slices.reserve(problem.components.size());
    for (Index k = 0; k < std::ssize(problem.components); ++k)
      slices.push_back(plan(problem.components[k], k, offsets[k]));
    // Last, because |K| is kept only in the memory that the rest leaves.
    for (Index k = 0; k < std::ssize(slices); ++k) {
      const Index at = offsets[k] * problem.rank;
      spreads_.add(slices[k], {state_.w + at, slices[k].count, problem.rank}, state_.spread + at,
                   device.room<double>() / 2);
    }
    weigh_coordinates(device, state_);
  }

  ~CudaFactorization() override {
    const Device::Scope scope(device_);
    graph_.reset();
  }

  void sweep(Index count) override {
    const Device::Scope scope(device_);
    for (Index i = 0; i < count; ++i) {
      if (graph_) {
        device_.replay(graph_);
      } else {
        // The first sweep also uploads the lists of tasks, which a graph must not repeat.
        launch_sweep();
        graph_ = device_.record([this] { launch_sweep(); });
      }
    }
  }

  Factors factors() override { return {w_.to_host(), v_.to_host()}; }

 private:
  void launch_sweep() {
    const Index blocks = ceil_div(w_.size(), kFactorThreads);
    spreads_.run();
    over_slices_.run();
    over_columns_.run();
    device_.launch(update_concepts, blocks, kFactorThreads, state_);
    new_basis_.run();
    from_new_basis_.run();
    device_.launch(update_coordinates, blocks, kFactorThreads, state_);
    device_.launch(normalise_columns, (offsets_.size() - 1) * state_.rank, kColumnThreads, state_);
  }

  /// An array, of this size or with these values, that lives as long as the factorization.
  template <class Contents>
  double* keep(const Contents& contents) {
    return arrays_.emplace_back(device_, contents).data();
  }

  /// Lists one component's products of low rank, and returns its slices.
  Rows<const double> plan(const FactorizationProblem::Component& component, Index k, Index first_slice) {
    const Index n = component.slices;
    const Index d = round_up(component.width, 2);
    const Index r = state_.rank;
    const Index at = first_slice * r;
    const Rows<const double> z{keep(with_even_width(component)), n, d};
    const auto w = columns_of({state_.w + at, n, r});
    const auto weighted_v = columns_of({state_.weighted_v + at, n, r});
    double* basis = keep(d * r);
    double* pull = keep(d * r);

    over_slices_.add(columns_of(z), w, n, basis);
    over_slices_.add(columns_of(z), weighted_v, n, pull);
    over_slices_.add(columns_of({state_.v + at, n, r}), weighted_v, n, state_.overlap + k * r * r);

    const auto basis_columns = columns_of({basis, d, r});
    over_columns_.add(rows_of(z), basis_columns, d, state_.signed_spread + at);
    over_columns_.add(rows_of(z), columns_of({pull, d, r}), d, state_.pull + at);

    new_basis_.add(columns_of(z), w, n, basis);
    from_new_basis_.add(rows_of(z), basis_columns, d, state_.signed_spread + at);
    from_new_basis_.add(basis_columns, basis_columns, d, state_.basis_gram + k * r * r);
    return z;
  }

  Device& device_;
  Buffer<Index> offsets_, component_;
  Buffer<double> w_, v_;
  DeviceSparseRows consensus_, laplacian_;
  std::deque<Buffer<double>> arrays_;
  SweepState state_{};
  ProductBatch over_slices_{device_}, over_columns_{device_}, new_basis_{device_}, from_new_basis_{device_};
  Spreads spreads_{device_, over_slices_.sums()};
  Device::Graph graph_;
};

}  // namespace

std::unique_ptr<Factorization> factorization(Device& device, const FactorizationProblem& problem,
                                             const Factors& start) {
  return std::make_unique<CudaFactorization>(device, problem, start);
}

}  // namespace hetra::backend::cuda
