// The tasks of a mixed model need one another's results, so one probe runs them all on a small model.
#include "check/probes.hpp"

namespace hetra::backend::check {
namespace {

// Each level has three rows. Its row k meets the random unknown k and the fixed unknown, so it has four
// couplings.
constexpr Index kLevels = 13;
constexpr Index kRandom = 3;
constexpr Index kUnknowns = kRandom + 1;
constexpr Index kModelRows = kLevels * kRandom;
constexpr Index kEffects = 2;
constexpr Index kEntries = kEffects + 2;
constexpr Index kDense = 3;
constexpr Index kBorder = 1 + kDense;

template <class T, class Rule>
Buffer<T> tabulated(Backend& backend, Index count, const Rule& rule) {
  std::vector<T> values(count);
  for (Index k = 0; k < count; ++k) values[k] = static_cast<T>(rule(k));
  return {backend, values};
}

/// The levels have the visits 0, 1, 3 and 1, 2, 3 in turn.
void probe_visits(Backend& backend, const Index* starts, Rows<const double> dense,
                  const std::function<double*(Index)>& drawn) {
  constexpr Index kVisits = 4;
  constexpr Index kCells = kLevels * kVisits * kVisits;
  const auto visit_of =
      tabulated<double>(backend, kModelRows, [](Index i) { return i % 3 == 2 ? 3 : i % 3 + i / 3 % 2; });
  const auto covariance = tabulated<double>(backend, kVisits * kVisits,
                                            [](Index k) { return 1 + std::min(k / kVisits, k % kVisits); });
  const Visits visits{starts, visit_of.data(), kVisits, drawn(kCells)};
  double* whitened = drawn(kModelRows * kDense);
  backend.run_grid(WhitenVisits{visits, covariance.data(), {whitened, kModelRows, kDense}, drawn(kModelRows)},
                   kLevels, 1);
  backend.run_grid(VisitSlopes{visits, {whitened, kModelRows, kDense}, dense, drawn(kCells), drawn(kCells)},
                   kLevels, 1);
}

/// With each random unknown a component of its own, and all of them neighbours.
void probe_krylov(Backend& backend, Equations all, SchurPieces pieces,
                  const std::function<double*(Index)>& drawn) {
  const auto bounds = tabulated<Index>(backend, kRandom + 1, [](Index a) { return a; });
  const auto component_of = tabulated<Place>(backend, kRandom, [](Index a) { return a; });
  const auto row_starts = tabulated<Index>(backend, kRandom, [](Index /*a*/) { return 0; });
  const auto starts = tabulated<Index>(backend, kRandom + 1, [](Index a) { return a * kRandom; });
  const auto neighbours = tabulated<Place>(backend, kRandom * kRandom, [](Index k) { return k % kRandom; });
  const Index length = all.entries_of.length;
  const Index values = kLevels * kUnknowns * kEffects;
  all.bounds = bounds.data();
  all.component_of = component_of.data();
  all.row_starts = row_starts.data();
  all.cells = drawn(kRandom);
  all.border.width = 0;
  all.neighbours = {starts.data(), neighbours.data(), 32 * length};
  all.excess = drawn(kRandom * kRandom);
  all.pulled_excess = drawn(values);
  static_cast<Equations&>(pieces) = all;
  pieces.pieces += 2;
  double* matrix = drawn(kRandom * kRandom);
  double* pulled = drawn(values);
  backend.run_grid(AssembleSchur{pieces, 1}, 2, 1);
  backend.run_grid(AssembleNeighbours{all, 1, matrix}, kRandom, 1);
  backend.run_grid(RootComponents{all, drawn(kRandom), drawn(kRandom)}, kRandom, 1);
  backend.run_grid(PullCouplings{all, pulled, true}, kLevels * kUnknowns, kEffects);
  backend.run_grid(RowVariances{all, all.inverses, pulled, nullptr, drawn(kModelRows)}, kModelRows, 1);
  backend.run_grid(DrawProbes{2, kModelRows - 1, 1, 2, 7, drawn(kModelRows * kBlockColumns)}, kModelRows,
                   kBlockColumns);
  for (const Index width : {Index{1}, Index{3}, kBlockColumns / 2, kBlockColumns}) {
    const Rows<const double> block{drawn(kModelRows * width), kModelRows, width};
    double* other = drawn(kModelRows * width);
    backend.run_grid(MultiplySparse{all.neighbours, matrix, block, other, -0.5, other}, kRandom, width);
    backend.run_grid(SampleProduct{{starts.data(), neighbours.data(), length},
                                   nullptr,
                                   block,
                                   {other, kModelRows, width},
                                   2,
                                   drawn(kRandom * kRandom)},
                     kRandom, 1);
    backend.run_grid(SumProducts{block, other, {kModelRows, length}, drawn(kModelRows * width)},
                     ceil_div(kModelRows, length), width);
    backend.run_grid(StepColumns{block, other, other, {1, -2, 3, -4, 5, -6, 7, -8}}, kModelRows, width);
  }
}

}  // namespace

Answers probe_equations(Backend& backend, const Usage& usage) {
  const Index list_length = usage.size;
  Numbers numbers;
  std::vector<Buffer<double>> arrays;
  const auto drawn = [&](Index count) {
    return arrays.emplace_back(backend, numbers.between(0.1, 0.9, count)).data();
  };
  const auto starts = [&](Index count, Index step) {
    return tabulated<Index>(backend, count + 1, [&](Index k) { return k * step; });
  };
  const auto row_starts = starts(kLevels, kRandom);
  const auto level_starts = starts(kLevels, kUnknowns);
  const auto unknown_starts = starts(kUnknowns, kLevels);
  const auto cell_starts = starts(kRandom, kRandom);
  const auto entry_starts = tabulated<Index>(
      backend, kUnknowns + 1, [](Index a) { return a > kRandom ? 2 * kModelRows : a * kLevels; });
  const auto level_of = tabulated<Place>(backend, kModelRows, [](Index i) { return i / kRandom; });
  const auto coupling_of = tabulated<Place>(backend, 2 * kModelRows, [](Index e) {
    return e / 2 / kRandom * kUnknowns + (e % 2 == 0 ? e / 2 % kRandom : kRandom);
  });
  const auto unknown_of =
      tabulated<Place>(backend, kLevels * kUnknowns, [](Index k) { return k % kUnknowns; });
  const auto owner = tabulated<Place>(backend, kLevels * kUnknowns, [](Index k) { return k / kUnknowns; });
  const auto couplings = tabulated<Place>(backend, kLevels * kUnknowns,
                                          [](Index k) { return k % kLevels * kUnknowns + k / kLevels; });
  const auto entries = tabulated<Place>(backend, 2 * kModelRows, [](Index k) {
    return k < kModelRows ? 2 * (k % kLevels * kRandom + k / kLevels) : 2 * (k - kModelRows) + 1;
  });
  // A level's entries are those of its three random couplings in turn with those of its fixed one.
  const auto coupled_starts = tabulated<Index>(
      backend, kLevels * kUnknowns + 1, [](Index k) { return k / kUnknowns * 2 * kRandom + k % kUnknowns; });
  const auto coupled = tabulated<Place>(backend, 2 * kModelRows, [](Index k) {
    return 2 * (k / (2 * kRandom) * kRandom + k % kRandom) + k / kRandom % 2;
  });
  // The last two unknowns have two pieces and three.
  const Buffer pieces(
      backend,
      std::vector<SchurPiece>{
          {2, 0, 2, 0}, {3, 0, 3, 1}, {0, 0, 1, 0}, {1, 0, 1, 0}, {2, 1, 2, 0}, {3, 1, 3, 1}, {3, 2, 3, 1}});
  const auto component_of = tabulated<Place>(backend, kRandom, [](Index /*a*/) { return 0; });
  const auto times = tabulated<double>(backend, kModelRows, [](Index i) { return i * i; });

  const MixedRows rows{kEffects,
                       kRandom,
                       1,
                       row_starts.data(),
                       level_of.data(),
                       {drawn(kModelRows * kDense), kModelRows, kDense},
                       {drawn(kModelRows * kEntries), kModelRows, kEntries},
                       coupling_of.data(),
                       {level_starts.data(), unknown_of.data(), list_length},
                       list_length};
  const auto for_rows = [&](Index width) {
    return Rows<double>{drawn(kModelRows * width), kModelRows, width};
  };
  const Expansions expansions{drawn(kModelRows), drawn(kModelRows), drawn(kModelRows), drawn(kModelRows),
                              drawn(kModelRows)};
  double* priors = drawn(kModelRows);
  double* known = drawn(kModelRows);
  double* leading = drawn(kLevels * kEffects);
  double* further = drawn(kRandom);
  double* inverses = drawn(kLevels * kEffects * kEffects);
  double* scratch = drawn(2 * kLevels * kEffects);
  backend.run_grid(WhitenRows{rows, priors, known, times.data(), 0.05, for_rows(kDense),
                              for_rows(kEntries + 2), drawn(kModelRows), 0.7, rows.dense, further},
                   kModelRows, 1);
  backend.run_grid(PredictRows{rows, drawn(kBorder), leading, further, priors, priors, -0.5, known},
                   kModelRows, 1);
  using enum ExpandLevels::About;
  const Buffer thresholds(backend, std::vector{-0.5, 0.8});
  const auto categories = tabulated<double>(backend, kModelRows, [](Index i) { return i * i % 5 % 3; });
  const Buffer nodes(backend, std::vector{0.0, 0.1, -1.0, 1.2, -0.4, -0.9, -1.1, 0.7, -0.8});
  const auto probe_family = [&](const Outcomes& outcomes) {
    for (const auto about : {Response, Modes}) {
      const ExpandLevels task{rows,
                              outcomes,
                              about,
                              known,
                              leading,
                              expansions,
                              inverses,
                              scratch,
                              {drawn(2 * kLevels), kLevels, 2},
                              about == Response};
      backend.run_grid(is_written_out(outcomes.family) ? TableTask(task) : ExpandLevelsByJets{task}, kLevels,
                       1);
    }
    const Nodes grid{rows,
                     outcomes,
                     expansions,
                     leading,
                     inverses,
                     nodes.rows(kEffects + 1),
                     {drawn(3 * kLevels), kLevels, 3}};
    const NodeAverages averages{grid, drawn(kModelRows), drawn(kModelRows * kEffects), drawn(2 * kModelRows)};
    backend.run_grid(EvaluateNodes{grid}, kLevels, 3);
    backend.run_grid(WeighNodes{grid, drawn(kLevels)}, kLevels, 1);
    backend.run_grid(AverageNodes{averages}, kModelRows, 1);
    backend.run_grid(CompleteNodes{averages, drawn(kLevels * kEffects), drawn(kLevels * kEffects * kEffects),
                                   drawn(kLevels * kEffects * kEffects)},
                     kLevels, 1);
    backend.run_grid(RowConstants{outcomes, for_rows(2)}, kModelRows, 1);
    backend.run_grid(
        NuisanceSlopes{outcomes, expansions.predictors, priors, known, averages.nuisance, for_rows(2)},
        kModelRows, 1);
  };
  const Rows<const double> terms{drawn(2 * kModelRows), kModelRows, 2};
  probe_family(
      {{Family::Ordinal, Link::Cloglog}, categories.rows(1), priors, nullptr, {}, 0, 2, thresholds.data()});
  probe_family({{Family::Binomial, Link::Probit}, rows.dense, priors});
  probe_family({{Family::NegativeBinomial, Link::Log},
                categories.rows(1),
                priors,
                nullptr,
                {terms.data, kModelRows, 1},
                1,
                0,
                further});
  for (const FamilyTraits& entry : Families::kTraits) {
    if (entry.is_ordinal) continue;
    const Zeros zeros = !entry.has_dispersion ? Zeros::Plain
                        : entry.is_count      ? Zeros::Inflated
                                              : Zeros::Hurdle;
    probe_family({{entry.family, entry.usual_link, zeros},
                  entry.has_dispersion ? categories.rows(1) : rows.dense,
                  priors,
                  nullptr,
                  terms,
                  1,
                  0,
                  further});
  }
  probe_visits(backend, row_starts.data(), rows.dense, drawn);
  backend.run_grid(ReweighRows{rows.dense, expansions, for_rows(kDense)}, kModelRows, 1);
  backend.run_grid(PearsonSquares{{{Family::Poisson, Link::Identity}, rows.dense, priors},
                                  priors,
                                  priors,
                                  for_rows(PearsonSquares::kColumns)},
                   kModelRows, 1);

  const Index values = kLevels * (kUnknowns + kDense) * kEffects;
  const Equations all{rows,
                      expansions,
                      inverses,
                      drawn(values),
                      drawn(values),
                      kLevels * kUnknowns,
                      owner.data(),
                      {unknown_starts.data(), couplings.data(), list_length},
                      {entry_starts.data(), entries.data(), list_length},
                      {coupled_starts.data(), coupled.data(), list_length},
                      row_starts.data(),
                      component_of.data(),
                      list_length,
                      cell_starts.data(),
                      drawn(kRandom * kRandom),
                      {drawn(kUnknowns * kBorder), kUnknowns, kBorder}};
  double* through = drawn(kRandom * kBorder);
  double* pulled = drawn(values);
  double* covariances = drawn(kLevels * kEffects * kEffects);
  double* step = drawn(kLevels * kEffects);
  const SchurPieces cut{all, pieces.data(), {drawn(3 * (kBorder + kRandom)), 3, kBorder + kRandom}};
  backend.run_grid(CoupleUnknowns{all}, kLevels * kUnknowns, 1);
  backend.run_grid(CoupleColumns{all}, kLevels, kDense);
  double* columns = drawn(kModelRows * kDense);
  backend.run_grid(ReduceColumns{all, columns}, kModelRows, 1);
  backend.run_grid(AssembleSchur{cut, 1, columns}, pieces.size(), 1);
  backend.run_grid(AddSchurPieces{cut, list_length}, 2, cut.parts.width);
  backend.run_grid(InvertComponents{all, drawn(kRandom)}, kRandom, 1);
  backend.run_grid(MultiplyComponents{all, {all.border.data, kRandom, kBorder}, {through, kRandom, kBorder}},
                   kRandom, kBorder);
  backend.run_grid(CompleteComponents{all, through}, kRandom, 1);
  backend.run_grid(PullCouplings{all, pulled}, kLevels * kUnknowns, kEffects);
  backend.run_grid(CompleteLevels{all, pulled, drawn(kDense * kDense), covariances}, kLevels, kEffects);
  backend.run_grid(RowVariances{all, covariances, pulled, priors, drawn(kModelRows)}, kModelRows, 1);
  backend.run_grid(SolveLevels{all, priors, leading, scratch, step}, kLevels, 1);
  backend.run_grid(ReduceScores{all, 0, priors, further, step, drawn(kRandom)}, kRandom, 1);
  backend.run_grid(SubstituteBack{all, further, step}, kLevels, kEffects);
  backend.run_grid(MapEffects{kEffects, nullptr, inverses, leading, drawn(kLevels * kEffects)}, kLevels,
                   kEffects);
  probe_krylov(backend, all, cut, drawn);

  Answers answers;
  for (const auto& array : arrays) {
    // What the last Newton step leaves there is rounding.
    if (array.data() != scratch) answers.push_back(array.to_host());
  }
  return answers;
}

}  // namespace hetra::backend::check
