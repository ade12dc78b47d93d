#include "mixed/solver/krylov.hpp"

#include <fmt/core.h>

#include <cmath>

namespace hetra::diffs {
namespace {

using backend::kBlockColumns;
using Block = backend::Rows<const double>;

// A term of so few blocks is exact from the start, since its few levels cannot average the noise away.
constexpr Index kFewBlocks = 4;

/// To a width that suits the back ends.
Index padded(Index columns) { return columns == 1 ? 1 : backend::round_up(columns, kBlockColumns / 2); }

Sparsity::Lists cells_by_rows(const Sparsity& sparsity) {
  Sparsity::Lists lists;
  for (const Place component : sparsity.component_of) {
    for (Index b = sparsity.bounds[component]; b < sparsity.bounds[component + 1]; ++b)
      lists.items.push_back(static_cast<Place>(b));
    lists.starts.push_back(std::ssize(lists.items));
  }
  return lists;
}

/// The lists from `first` on, as a task for a term of such lengths takes them.
backend::Lists from(backend::Lists lists, Index first, Index length) {
  return {lists.starts + first, lists.items, length};
}

}  // namespace

Krylov::Krylov(const ResidentRows& rows)
    : rows_(rows),
      sparsity_(*rows.design().sparsity),
      backend_(rows.backend()),
      neighbours_(backend_, sparsity_.neighbours),
      components_(backend_, cells_by_rows(sparsity_)),
      regressions_(by_levels()),
      couplings_(by_unknowns()),
      matrix_(backend_, std::ssize(sparsity_.neighbours.items)),
      squares_(backend_, sparsity_.cells),
      roots_(backend_, sparsity_.cells) {
  for (const SparseTerm& term : rows.design().sparse) {
    if (!term.is_random) continue;
    const Index first = term.places[0];
    const Index count = term.levels * term.width;
    const auto length = [&](const Sparsity::Lists& lists) {
      return typical_length(std::span(lists.starts).subspan(first, count + 1));
    };
    terms_.push_back(
        {first, first + count, term.width, length(sparsity_.neighbours), length(sparsity_.couplings_of)});
  }
  use({});
}

Krylov::Coupled Krylov::by_levels() const {
  const Index q = rows_.design().effects();
  const auto& [starts, unknowns] = sparsity_.couplings;
  // The lists and their sources, twice, and the values.
  rows_.job().require_memory(size_product(unknowns.size(), q, 64),
                             fmt::format("the links between {} crossed effects", sparsity_.random));
  Sparsity::Lists lists;
  std::vector<Index> sources;
  lists.items.reserve(unknowns.size() * q);
  sources.reserve(unknowns.size() * q);
  for (Index row = 0; row < rows_.design().levels() * q; ++row) {
    for (Index k = starts[row / q]; k < starts[row / q + 1] && unknowns[k] < sparsity_.random; ++k) {
      lists.items.push_back(unknowns[k]);
      sources.push_back(k * q + row % q);
    }
    lists.starts.push_back(std::ssize(sources));
  }
  return {{backend_, lists}, {backend_, sources}, {}};
}

Krylov::Coupled Krylov::by_unknowns() const {
  const Index q = rows_.design().effects();
  const auto& [starts, couplings] = sparsity_.couplings_of;
  Sparsity::Lists lists;
  std::vector<Index> sources;
  lists.items.reserve(couplings.size() * q);
  sources.reserve(couplings.size() * q);
  for (const Place k : std::span(couplings).first(starts[sparsity_.random])) {
    for (Index r = 0; r < q; ++r) {
      lists.items.push_back(static_cast<Place>(sparsity_.level_of_coupling[k] * q + r));
      sources.push_back(k * q + r);
    }
  }
  for (Index a = 1; a <= sparsity_.random; ++a) lists.starts.push_back(starts[a] * q);
  return {{backend_, lists}, {backend_, sources}, {}};
}

bool Krylov::use(Probes probes) {
  const bool are_few = probes.blocks.empty();
  probes.blocks.resize(terms_.size());
  bool has_noise = false;
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    const Index exact = backend::ceil_div(terms_[t].end - terms_[t].first, kBlockColumns);
    probes.blocks[t] = exact <= kFewBlocks ? exact : are_few ? 1 : std::min(probes.blocks[t], exact);
    has_noise = has_noise || probes.blocks[t] < exact;
  }
  if (probes.seed != probes_.seed || probes.blocks != probes_.blocks) log_determinant_.reset();
  probes_ = std::move(probes);
  return has_noise;
}

void Krylov::complete(backend::Equations& equations) const {
  equations.neighbours = neighbours_.view();
  equations.excess = excess_.data();
  equations.pulled_excess = pulled_excess_.data();
}

void Krylov::prepare(const backend::Equations& equations) {
  log_determinant_.reset();
  inverses_ = equations.cells;
  run(backend_,
      backend::AssembleNeighbours{equations, rows_.job().ranks().rank() == 0 ? 1.0 : 0.0, matrix_.data()},
      sparsity_.random);
  run(backend_, backend::RootComponents{equations, squares_.data(), roots_.data()}, sparsity_.random);
  for (const auto& [matrix, all] :
       {std::pair(&regressions_, equations.regressions), std::pair(&couplings_, equations.blocks)}) {
    matrix->values = {};
    matrix->values = gathered(backend_, {all, 1, 1, matrix->sources.data()}, matrix->sources.size(), 1);
  }
}

Buffer<double> Krylov::multiply(const ResidentLists& lists, const double* values, Block block) const {
  Buffer<double> out(backend_, lists.size() * block.width);
  run(backend_, backend::MultiplySparse{lists.view(), values, block, nullptr, 1, out.data()}, lists.size(),
      block.width);
  return out;
}

LinearSystem Krylov::system() const {
  const auto times = [this](Block block) {
    const Buffer<double> leading = multiply(regressions_.lists, regressions_.values.data(), block);
    Buffer<double> image(backend_, block.count * block.width);
    for (const Range& term : terms_) {
      double* out = image.data() + term.first * block.width;
      run(backend_,
          backend::MultiplySparse{from(neighbours_.view(), term.first, term.neighbours), matrix_.data(),
                                  block, nullptr, 1, out},
          term.end - term.first, block.width);
      run(backend_,
          backend::MultiplySparse{from(couplings_.lists.view(), term.first, term.couplings),
                                  couplings_.values.data(), leading.rows(block.width), out, -1, out},
          term.end - term.first, block.width);
    }
    add_up_ranks(backend_, rows_.job().ranks(), image);
    return image;
  };
  return {times, [this](Block block) { return multiply(components_, inverses_, block); }};
}

template <class Use>
void Krylov::in_blocks(Block all, const Use& use) const {
  for (Index first = 0; first < all.width; first += kBlockColumns) {
    const Index count = std::min(kBlockColumns, all.width - first);
    const Index width = padded(count);
    use(first, count, [&](const double* cells) {
      Buffer<double> block = zeros(backend_, all.count * width);
      run(backend_, backend::CopyCells<double>{{cells + first, all.width}, {block.data(), all.count, width}},
          all.count, count);
      return block;
    });
  }
}

void Krylov::solve(Block right, double* out, double tolerance) const {
  in_blocks(right, [&](Index first, Index count, const auto& block_of) {
    const Buffer<double> block = block_of(right.data);
    const Index width = block.size() / right.count;
    const Buffer<double> found =
        solve_by_gradients(rows_.job(), backend_, system(), block.rows(width), tolerance).values;
    run(backend_, backend::CopyCells<double>{{found.data(), width}, {out + first, right.count, right.width}},
        right.count, count);
  });
}

void Krylov::add_product(Block left, Block right, double scale) {
  for (const auto& [one, other] : {std::pair(left, right), std::pair(right, left)})
    run(backend_, backend::SampleProduct{neighbours_.view(), nullptr, one, other, scale / 2, excess_.data()},
        sparsity_.random);
  const Buffer<double> leading = multiply(regressions_.lists, regressions_.values.data(), left);
  run(backend_,
      backend::SampleProduct{regressions_.lists.view(), regressions_.sources.data(), leading.rows(left.width),
                             right, scale, pulled_excess_.data()},
      regressions_.lists.size());
}

Eigen::ArrayXd Krylov::probe(Block right, Block dual, double scale) {
  // A single direction has only about 1 / count of a probe's square. And a likelihood whose slopes are
  // differences must be smooth to many more digits.
  const Sums& sums = *rows_.design().sums;
  const bool has_differences =
      sums.family().has_noise && !(sums.kept.times.empty() && sums.structure.dispersion.empty());
  const double tolerance = std::min(3e-4, 0.03 / std::sqrt(right.count)) * (has_differences ? 1e-3 : 1);
  const BlockSolution found = solve_by_gradients(rows_.job(), backend_, system(), right, tolerance);
  const Buffer<double> excess = plus(backend_, found.values.data(), -1,
                                     multiply(components_, inverses_, right).data(), found.values.size());
  add_product(excess.rows(right.width), dual, scale);
  Eigen::ArrayXd parts(right.width);
  std::ranges::transform(found.columns, parts.begin(), &Tridiagonal::log_beyond_linear);
  return parts;
}

// A component's rows of M V are its own matrix.
Buffer<double> Krylov::shifts(const Range& term, const Dense& map) const {
  Buffer<double> block = zeros(backend_, sparsity_.random * map.cols());
  backend_.apply_map(
      {squares_.data() + sparsity_.row_starts[term.first] + term.first, term.end - term.first, term.width},
      Input<>(backend_, view_of(map)).rows(), block.data() + term.first * map.cols());
  return block;
}

double Krylov::probe_shifts(const Range& term, Dense& inverse) {
  const Index width = term.width;
  const Dense gram = column_sums(backend_, {squares_.data() + sparsity_.row_starts[term.first] + term.first,
                                            (term.end - term.first) / width, width * width})
                         .reshaped(width, width);
  const Dense root = matrix_power(gram, -0.5);
  inverse = product(root, root);
  double sum = 0;
  for (Index first = 0; first < width; first += kBlockColumns) {
    const Index count = std::min(kBlockColumns, width - first);
    Dense map = Dense::Zero(width, padded(count));
    map.leftCols(count) = root.middleCols(first, count);
    const Buffer<double> right = shifts(term, map);
    sum += probe(right.rows(map.cols()),
                 multiply(components_, inverses_, right.rows(map.cols())).rows(map.cols()), 1)
               .sum();
  }
  return sum;
}

std::pair<double, double> Krylov::probe_at_random(const Range& term, Index blocks, const Dense& inverse) {
  const Index count = term.end - term.first;
  const Buffer<double> drawn(backend_, sparsity_.random * kBlockColumns);
  double sum = 0;
  double variance = 0;
  for (Index block = 0; block < blocks; ++block) {
    run(backend_,
        backend::DrawProbes{term.first, term.end, block, blocks, backend::HashRows::scrambled(probes_.seed),
                            drawn.data()},
        sparsity_.random, kBlockColumns);
    Buffer<double> right = multiply(components_, roots_.data(), drawn.rows(kBlockColumns));
    const Buffer<double> dual = multiply(components_, inverses_, right.rows(kBlockColumns));
    if (inverse.size() > 0) {
      const Dense along = column_sums(backend_, {right.data() + term.first * kBlockColumns,
                                                 count / term.width, term.width * kBlockColumns})
                              .reshaped<Eigen::RowMajor>(term.width, kBlockColumns);
      right = plus(backend_, right.data(), -1, shifts(term, product(inverse, along)).data(), right.size());
    }
    const Eigen::ArrayXd parts =
        probe(right.rows(kBlockColumns), dual.rows(kBlockColumns), 1.0 / kBlockColumns);
    sum += parts.mean();
    variance += (parts - parts.mean()).square().mean() / (kBlockColumns - 1);
  }
  // Two unknowns add noise only where they have the same row of one block.
  return {sum, variance * std::max(0.0, 1 - static_cast<double>(blocks * kBlockColumns) /
                                                static_cast<double>(count))};
}

double Krylov::estimate() {
  if (log_determinant_) return *log_determinant_;
  excess_ = zeros(backend_, matrix_.size());
  pulled_excess_ = {};
  pulled_excess_ = zeros(backend_, std::ssize(sparsity_.couplings.items) * rows_.design().effects());
  double sum = 0;
  double variance = 0;
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    const Range& term = terms_[t];
    Dense inverse;
    if (probes_.blocks[t] * kBlockColumns < term.end - term.first) sum += probe_shifts(term, inverse);
    const auto [part, its_variance] = probe_at_random(term, probes_.blocks[t], inverse);
    sum += part;
    variance += its_variance;
  }
  error_ = std::sqrt(variance);
  return log_determinant_.emplace(sum);
}

void Krylov::subtract(Block left, Block right) {
  log_determinant_.reset();
  in_blocks(left, [&](Index /*first*/, Index /*count*/, const auto& block_of) {
    const Buffer<double> block = block_of(left.data);
    const Index width = block.size() / left.count;
    add_product(block.rows(width), block_of(right.data).rows(width), -1);
  });
}

Buffer<double> Krylov::excess_of(std::span<const Index> firsts, Index width) const {
  const auto& [starts, items] = sparsity_.neighbours;
  std::vector<Index> places;
  places.reserve(firsts.size() * width);
  for (const Index first : firsts) {
    for (Index a = first; a < first + width; ++a)
      places.push_back(std::lower_bound(items.begin() + starts[a], items.begin() + starts[a + 1], first) -
                       items.begin());
  }
  return gathered(backend_, {excess_.data(), 1, 1, Buffer(backend_, places).data()}, std::ssize(places),
                  width);
}

}  // namespace hetra::diffs
