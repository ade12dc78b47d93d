#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <string_view>
#include <unordered_map>

#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "core/sent_rows.hpp"
#include "mixed/crossproducts/aliasing.hpp"
#include "mixed/crossproducts/segment_grams.hpp"
#include "mixed/crossproducts/summaries_state.hpp"
#include "mixed/model/nuisance.hpp"

namespace hetra::diffs {

namespace {

// A step of a fit takes time cubic in the terms, and for each domain cubic in the varying ones.
constexpr Index kMostTerms = 2000;
constexpr Index kMostVaryingTerms = 256;

/// Numbered as they first appear.
Levels levels_of(std::span<const std::string> domains) {
  std::unordered_map<std::string_view, Index> level_of;
  Levels levels;
  levels.of_row.reserve(domains.size());
  for (const std::string& domain : domains) {
    const auto [entry, is_new] = level_of.try_emplace(domain, std::ssize(levels.names));
    if (is_new) levels.names.push_back(domain);
    levels.of_row.push_back(entry->second);
  }
  return levels;
}

/// Gram matrices, one to a row, whose column k was column source[k], or is zero if that is -1.
Matrix rearranged_grams(const Matrix& grams, std::span<const Index> source, Index old_width) {
  const Index width = std::ssize(source);
  Matrix moved(grams.rows(), width * width);
  for (Index i = 0; i < grams.rows(); ++i) {
    for (Index row = 0; row < width; ++row) {
      for (Index column = 0; source[row] >= 0 && column < width; ++column) {
        if (source[column] >= 0)
          moved(i, row * width + column) = grams(i, source[row] * old_width + source[column]);
      }
    }
  }
  return moved;
}

/// The same for their lower triangles.
Matrix rearranged_triangles(const Matrix& grams, std::span<const Index> source) {
  const auto width = static_cast<int>(source.size());
  Matrix moved(grams.rows(), backend::triangle(width));
  for (Index i = 0; i < grams.rows(); ++i) {
    for (int row = 0; row < width; ++row) {
      for (int column = 0; source[row] >= 0 && column <= row; ++column) {
        if (source[column] < 0) continue;
        moved(i, backend::triangle(row) + column) =
            grams(i, backend::symmetric(static_cast<int>(source[row]), static_cast<int>(source[column])));
      }
    }
  }
  return moved;
}

/// The same for rows.
Matrix rearranged_rows(const Matrix& rows, std::span<const Index> source) {
  Matrix moved(rows.rows(), std::ssize(source));
  for (Index i = 0; i < rows.rows(); ++i) {
    for (Index k = 0; k < std::ssize(source); ++k) moved(i, k) = source[k] < 0 ? 0 : rows(i, source[k]);
  }
  return moved;
}

}  // namespace

Centring Summaries::State::centring_by(const Origins& chosen, Index global_terms) const {
  // An intercept whose mean is zero could not take in the shift.
  return structure.zero_mean.contains(kInterceptName) ? Centring()
                                                      : chosen.centring(global_terms, family().has_noise);
}

template <class T>
void Summaries::State::add_plain(const Context& context, BasicMatrixView<T> added, const Segments& segments) {
  require(kept.rows.rows() == 0 && structure.plan(false, false).is_direct(),
          "this model needs all its rows as observations");
  add(context, added, segments, {}, true);
}

template <class T>
void Summaries::State::add_named(const Context& context, BasicMatrixView<T> added,
                                 std::span<const std::string> domains) {
  const Levels levels = levels_of(domains);
  const GroupedRows grouped(levels.of_row, std::ssize(levels.names));
  add_plain(context, added, segments_of(levels, grouped));
}

Segments Summaries::State::segments_of(const Levels& levels, const GroupedRows& grouped) {
  return {std::ranges::is_sorted(levels.of_row) ? std::span<const Index>() : grouped.order, grouped.starts,
          levels.names};
}

template <class T>
void Summaries::State::add(const Context& context, BasicMatrixView<T> added, const Segments& segments,
                           std::span<const double> weights, bool has_folds) {
  require(added.columns == std::ssize(columns),
          "a row needs the global terms, the varying terms and the response");
  require(segments.offsets.back() == added.rows, "each row needs the name of its domain");
  Index done = 0;
  with_fallback(context, [&] {
    const double cells = size_product(added.rows, added.columns);
    Job job(context, {WorkKind::Grams, cells * size_product(added.columns), cells * sizeof(double)},
            added.location);
    const SentRows<T> sent(job, added);
    const BasicMatrixView<T> own = sent.view();
    require_bounded(job, own, "the rows", columns);
    if (added.rows == 0) return;
    require_room(context, size());
    job.stage("summarising rows");
    is_shared_out = false;
    origins.observe(job.home(own.location), own);
    move_to(centring_by(origins, global()));
    sum_segments(job, job.backend(), centred_rows(Source<>(own), segments.order, centring.origin, weights),
                 segments.offsets, done, [&](Index segment, Index count, std::span<const double> gram) {
                   const Index arrival = (Index{context.ranks().rank()} << 40) + arrived++;
                   add_square(count_rows(segments.domains[segment], count, arrival), gram);
                 });
    const Source<> source(added);
    std::vector<Index> order;
    const auto dealt = [&](std::span<const Index> places) {
      for (const Index at : places) order.push_back(segments.row(at));
      return centred_rows(source, order, centring.origin, weights);
    };
    if (has_folds)
      folds.add(job, job.home(added.location), source, segments, dealt, Folds::Repeats::Together);
  });
  if (added.location != Location::Host) sample.give_up();
  for (Index s = 0; s < std::ssize(segments.domains) && has_folds; ++s) {
    const Index first = segments.offsets[s];
    sample.add(segments.domains[s], segments.offsets[s + 1] - first, added.columns,
               [&](Index k, std::span<double> row) {
                 const Index i = segments.row(first + k);
                 for (Index j = 0; j < added.columns; ++j) row[j] = added(i, j);
                 row.back() = weights.empty() ? 1 : weights[i];
               });
  }
}

void Summaries::State::add(const Context& context, Observations added) {
  const auto is_intercept = [](const std::string& term) { return term == kInterceptName; };
  if (added.nuisance_terms.columns() == 0 && std::ranges::all_of(structure.dispersion, is_intercept) &&
      std::ranges::all_of(structure.zero, is_intercept)) {
    added.nuisance_terms =
        Matrix(added.rows.rows(), std::ssize(structure.dispersion) + std::ssize(structure.zero));
    as_dense(added.nuisance_terms).setOnes();
  }
  validate(added, structure);
  const Plan plan = structure.plan(!added.times.empty(), !added.factors.empty());
  require(names.empty() || added.rows.rows() == 0 ||
              (plan.keeps_rows() == (kept.rows.rows() > 0) && plan.has_times != kept.times.empty() &&
               outline_of(added) == outline_of(kept)),
          "all rows need the same factors, and either all have times or none has");
  if (std::ranges::count(added.weights, 1) == std::ssize(added.weights)) added.weights.clear();
  if (family().has_noise && !added.offsets.empty())
    as_dense(added.rows).rightCols(1) -= as_vector(std::exchange(added.offsets, {}));
  const auto weights = prior_weights(added);
  const GroupedRows grouped(added.domains.of_row, std::ssize(added.domains.names));
  const bool is_first = names.empty();
  add(context, MatrixView(added.rows), segments_of(added.domains, grouped), weights, plan.is_direct());
  for (Index level = 0; level < std::ssize(added.domains.names); ++level) {
    if (grouped[level].empty()) continue;
    const Index domain = index_of.at(added.domains.names[level]);
    double log_weights = 0;
    for (const Index row : grouped[level]) {
      added.domains.of_row[row] = domain;
      if (!weights.empty() && family().has_noise) log_weights += std::log(weights[row]);
    }
    add_log_determinant(domain, -log_weights);
  }
  if (!plan.keeps_rows() || (added.rows.rows() == 0 && !is_first)) return;
  if (is_first) kept = picked(added, {});
  for (std::size_t t = 0; t < kept.factors.size(); ++t)
    renumber(added.factors[t].levels, kept.factors[t].levels.names);
  append(kept, std::move(added));
}

void Summaries::State::add_log_determinant(Index domain, double part) {
  if (part == 0) return;
  log_determinants.resize(size());
  log_determinants[domain] += part;
}

void Summaries::State::require_room(const Context& context, Index domains) const {
  context.require_memory(size_product(domains, width(), width(), sizeof(double)),
                         fmt::format("the summaries of {} domains with {} terms", domains, terms.size()),
                         "use fewer terms or levels, or spread the domains over ranks");
}

void Summaries::State::move_to(const Centring& next) {
  if (next.origin != centring.origin) {
    for (Index i = 0; i < size(); ++i) {
      const auto moved = square(i, next);
      std::ranges::fill(grams.row(i), 0.0);
      add_square(i, moved);
    }
    for (auto& [name, domain] : folds.domains) {
      for (Index fold = 0; fold < Folds::kCount; ++fold) recentre(domain.grams.row(fold), centring, next);
    }
  }
  centring = next;
}

Index Summaries::State::count_rows(const std::string& name, Index count, Index arrival) {
  const auto [entry, is_new] = index_of.try_emplace(name, size());
  if (is_new) {
    names.push_back(name);
    rows.push_back(count);
    grams.resize_rows(size());
    arrivals.push_back(arrival);
    if (!log_determinants.empty()) log_determinants.push_back(0);
  } else {
    rows[entry->second] += count;
    arrivals[entry->second] = std::min(arrivals[entry->second], arrival);
  }
  return entry->second;
}

void Summaries::State::rearrange(std::span<const Index> source, Index global_terms) {
  origins.rearrange(source);
  const Centring next = centring_by(origins, global_terms);
  // The old columns take the new origins first, since the intercept may be among those that go.
  Centring before = centring;
  for (Index k = 0; k < std::ssize(source) && !before.origin.empty(); ++k) {
    if (source[k] >= 0) before.origin[source[k]] = next.origin.empty() ? 0 : next.origin[k];
  }
  if (centring.origin.empty() && !next.origin.empty()) origins.give_up();
  move_to(before);
  centring = centring_by(origins, global_terms);
  grams = rearranged_triangles(grams, source);
  folds.make_room(std::ssize(source));
  for (auto& [name, domain] : folds.domains) domain.grams = rearranged_grams(domain.grams, source, width());
  kept.rows = rearranged_rows(kept.rows, source);
  std::vector with_weight(source.begin(), source.end());
  with_weight.push_back(width());
  if (std::ssize(source) > RowSample::kMostColumns) sample.give_up();
  for (auto& [key, domain] : sample.domains) domain.rows = rearranged_rows(domain.rows, with_weight);
  for (Factor& factor : kept.factors) {
    const auto global = source.first(global_terms);
    factor.place = std::ranges::count_if(global, [&](Index k) { return k >= 0 && k < factor.place; });
  }
}

Summaries::Summaries(Terms terms, Structure structure) : state_(std::make_unique<State>()) {
  state_->structure = completed(std::move(structure));
  set_terms(std::move(terms));
}

Summaries::Summaries(Sums&& sums) : Summaries(sums.terms) {
  static_cast<Sums&>(*state_) = std::move(sums);
  if (domains() > 0) state_->origins.include(state_->centring);
  for (const std::string& name : state_->names) {
    state_->index_of.emplace(name, state_->arrived);
    state_->arrivals.push_back(state_->arrived++);
  }
}

void Summaries::set_structure(Structure structure) {
  structure = completed(std::move(structure));
  const auto of_rows = [](const Structure& own) {
    return std::tie(own.family, own.dispersion, own.zero, own.categories, own.visits);
  };
  require(of_rows(structure) == of_rows(state_->structure), "summaries keep their family and their noise");
  state_->structure = std::move(structure);
  if (state_->centring_by(state_->origins, state_->global()).origin.empty()) state_->move_to({});
}

void Summaries::set_terms(Terms terms) {
  require(!terms.varying.empty(), "there must be at least one varying term");
  if (terms.size() > kMostTerms || std::ssize(terms.varying) > kMostVaryingTerms) {
    throw DataError(
        fmt::format("there are {} terms, {} of them varying, and a fit takes at most {} and {}; make some "
                    "global, or leave some out",
                    terms.size(), terms.varying.size(), kMostTerms, kMostVaryingTerms));
  }
  if (terms.global == state_->terms.global && terms.varying == state_->terms.varying) return;
  auto columns = terms.global;
  columns.insert(columns.end(), terms.varying.begin(), terms.varying.end());
  require_distinct(columns, "term");
  const auto& old = state_->columns;
  const Index old_width = std::ssize(old);
  std::vector<Index> source;
  for (const std::string& column : columns) {
    const Index place = std::find(old.begin(), old.end(), column) - old.begin();
    source.push_back(place < old_width - 1 ? place : -1);
  }
  columns.emplace_back("response");
  source.push_back(old_width - 1);

  require_memory(size_product(domains(), columns.size(), columns.size(), sizeof(double)),
                 "the summaries of these domains and terms");
  state_->rearrange(source, std::ssize(terms.global));
  const Index ones = std::ranges::find(columns, kInterceptName) - columns.begin();
  state_->intercept = ones < terms.size() ? ones : -1;
  state_->columns = std::move(columns);
  state_->terms = std::move(terms);
}

void Summaries::require_room(const Context& context, Index domains) const {
  state_->require_room(context, domains);
}

Summaries::Summaries(Summaries&&) noexcept = default;
Summaries& Summaries::operator=(Summaries&&) noexcept = default;
Summaries::~Summaries() = default;

Summaries Summaries::copy() const {
  Summaries other(terms());
  *other.state_ = *state_;
  return other;
}

void Summaries::add(const Context& context, MatrixView rows, std::span<const std::string> domains) {
  state_->add_named(context, rows, domains);
}

void Summaries::add(const Context& context, FloatMatrixView rows, std::span<const std::string> domains) {
  state_->add_named(context, rows, domains);
}

void Summaries::add(const Context& context, MatrixView rows, std::span<const Index> offsets,
                    std::span<const std::string> domains) {
  require(offsets.size() == domains.size() + 1 && offsets.front() == 0 && offsets.back() == rows.rows &&
              std::is_sorted(offsets.begin(), offsets.end()),
          "offsets must rise from 0 to the number of rows, with one more entry than there are domains");
  state_->add_plain(context, rows, {{}, offsets, domains});
}

void Summaries::add(const Context& context, Observations rows) { state_->add(context, std::move(rows)); }

void Summaries::add(const DomainSums& sums, const Centring& centring) {
  State& state = *state_;
  const Index width = state.width();
  require(state.kept.rows.rows() == 0 && state.structure.plan(false, false).is_direct(),
          "sums cannot join rows that must be kept");
  require(std::isfinite(sums.log_weights), "a domain's weights must be finite");
  require(centring.origin.empty() || (std::ssize(centring.origin) == width && centring.intercept >= 0 &&
                                      centring.intercept < width - 1),
          "centred columns need an origin each, and an intercept");
  require_finite<double>(centring.origin, "the origin");
  require(sums.all.rows > 0 && (sums.thirds.empty() || sums.thirds.size() == Folds::kThirds),
          "a domain's sums need rows, and three thirds or none");
  auto parts = sums.thirds;
  parts.push_back(sums.all);
  for (const auto& [rows, gram] : parts) {
    require(rows >= 0 && rows < Index{1} << 40 && std::ssize(gram) == width * width &&
                std::ranges::all_of(gram, [](double sum) { return std::isfinite(sum); }),
            "a domain's sums need a finite product for each two columns");
  }
  state.is_shared_out = false;
  state.origins.include(centring);
  state.move_to(state.centring_by(state.origins, state.global()));
  for (auto& part : parts) recentre(part.gram, centring, state.centring);
  const Index domain = state.count_rows(sums.name, sums.all.rows, state.arrived++);
  state.add_square(domain, parts.back().gram);
  state.add_log_determinant(domain, -sums.log_weights);
  state.folds.add(sums.name, std::span(parts).first(sums.thirds.size()), width);
}

Centring Summaries::mean_centring() const {
  Centring means = state_->centring;
  const auto total = [&](Index j) {
    return as_dense(state_->grams)
        .col(backend::symmetric(static_cast<int>(means.intercept), static_cast<int>(j)))
        .sum();
  };
  for (Index j = 0; j < std::ssize(means.origin); ++j) {
    if (means.origin[j] != 0) means.origin[j] += total(j) / total(means.intercept);
  }
  return means;
}

DomainSums Summaries::sums_of(Index domain, const Centring& centring) const {
  require(domain >= 0 && domain < domains() && centring.origin.size() == state_->centring.origin.size(),
          "the domain and the centring must be the summaries' own");
  DomainSums sums{names()[domain],
                  {rows()[domain], state_->square(domain, centring)},
                  state_->folds.thirds_of(names()[domain]),
                  state_->log_determinants.empty() ? 0 : -state_->log_determinants[domain]};
  for (auto& third : sums.thirds) recentre(third.gram, state_->centring, centring);
  return sums;
}

std::vector<double> Summaries::gram(Index domain) const {
  require(domain >= 0 && domain < domains(), "the domain must be one of the summaries' own");
  return state_->square(domain, {});
}

std::vector<Alias> Summaries::aliases(const Context& context) const {
  Communicator& ranks = context.ranks();
  require_agreement(ranks, "terms", terms().global, terms().varying);
  Origins common = state_->origins;
  common.agree(ranks);
  return find_aliases(ranks, *state_, state_->centring_by(common, state_->global()));
}

void Summaries::drop(std::span<const Alias> aliases) {
  Terms kept = terms();
  for (const Alias& alias : aliases) {
    std::erase(kept.global, alias.term);
    std::erase(kept.varying, alias.term);
  }
  if (!aliases.empty()) set_terms(std::move(kept));
}

std::vector<std::string> Summaries::drop_aliased(const Context& context) {
  const auto found = aliases(context);
  drop(found);
  std::vector<std::string> dropped(found.size());
  std::ranges::transform(found, dropped.begin(), &Alias::term);
  return dropped;
}

const Terms& Summaries::terms() const { return state_->terms; }
const Structure& Summaries::structure() const { return state_->structure; }
Index Summaries::domains() const { return state_->size(); }
const std::vector<std::string>& Summaries::names() const { return state_->names; }
const std::vector<Index>& Summaries::rows() const { return state_->rows; }
Index Summaries::total_rows() const { return std::accumulate(rows().begin(), rows().end(), Index{0}); }
bool Summaries::is_shared_out() const { return state_->is_shared_out; }
const std::vector<Index>& Summaries::arrivals() const { return state_->arrivals; }
const Sums& Summaries::sums() const { return *state_; }

}  // namespace hetra::diffs
