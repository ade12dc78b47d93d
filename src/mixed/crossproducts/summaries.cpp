#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <numeric>
#include <string_view>
#include <unordered_map>

#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "mixed/crossproducts/aliasing.hpp"
#include "mixed/crossproducts/centring.hpp"
#include "mixed/crossproducts/segment_grams.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {

namespace {

// A step of a fit takes time cubic in the terms, and for each domain cubic in the varying ones.
constexpr Index kMostTerms = 2000;
constexpr Index kMostVaryingTerms = 256;

/// Rows grouped by their domains' names, by a counting sort.
class GroupedRows {
 public:
  explicit GroupedRows(std::span<const std::string> domains) {
    std::unordered_map<std::string_view, Index> segment_of;
    std::vector<Index> segments(domains.size());
    for (std::size_t i = 0; i < domains.size(); ++i) {
      const auto [entry, is_new] = segment_of.try_emplace(domains[i], std::ssize(met_));
      if (is_new) {
        met_.push_back(domains[i]);
        offsets_.push_back(0);
      }
      segments[i] = entry->second;
      ++offsets_[entry->second + 1];
    }
    std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
    if (std::is_sorted(segments.begin(), segments.end())) return;
    order_.resize(domains.size());
    auto next = offsets_;
    for (Index i = 0; i < std::ssize(domains); ++i) order_[next[segments[i]]++] = i;
  }

  [[nodiscard]] Segments segments() const { return {order_, offsets_, met_}; }

 private:
  std::vector<Index> order_, offsets_{0};
  std::vector<std::string> met_;
};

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

/// The same for rows that start with their time.
Matrix rearranged_series(const Matrix& series, std::span<const Index> source) {
  Matrix moved(series.rows(), 1 + std::ssize(source));
  for (Index i = 0; i < series.rows(); ++i) {
    moved(i, 0) = series(i, 0);
    for (Index k = 0; k < std::ssize(source); ++k)
      moved(i, 1 + k) = source[k] < 0 ? 0 : series(i, 1 + source[k]);
  }
  return moved;
}

}  // namespace

struct Summaries::State : Sums {
  std::vector<std::string> columns;  ///< of the rows, for messages
  std::unordered_map<std::string, Index> index_of;
  std::vector<Index> arrivals;
  Index arrived = 0;
  bool is_shared_out = false;
  Origins origins;
  mutable Matrix raw_grams;  ///< empty until they are asked for

  template <class T>
  void add(const Context& context, BasicMatrixView<T> added, const Segments& segments,
           bool has_times = false) {
    require(added.columns == std::ssize(columns),
            "a row needs the global terms, the varying terms and the response");
    require(segments.offsets.back() == added.rows, "each row needs the name of its domain");
    require(names.empty() || added.rows == 0 || has_times != series.empty(),
            "either all rows have times, or none has");
    Index done = 0;
    with_fallback(context, [&] { add_remaining(context, added, segments, done); });
  }

  template <class T>
  void add_remaining(const Context& context, BasicMatrixView<T> added, const Segments& segments,
                     Index& done) {
    const double cells = size_product(added.rows, added.columns);
    Job job(context, {WorkKind::Grams, cells * size_product(added.columns), cells * sizeof(double)},
            added.location);
    require_bounded(job, added, "the rows", columns);
    if (added.rows == 0) return;
    require_room(context, size());
    job.stage("summarising rows");
    is_shared_out = false;
    origins.observe(job.home(added.location), added);
    move_to(origins.centring(global()));
    sum_segments(job, job.backend(), centred_rows(added, segments.order, centring.origin), segments.offsets,
                 done, [&](Index segment, Index count, std::span<const double> gram) {
                   const Index arrival = (Index{context.ranks().rank()} << 40) + arrived++;
                   add_square(count_rows(segments.domains[segment], count, arrival), gram);
                 });
    folds.add(job, added, segments, centring.origin, Folds::Dealing::ByValues);
  }

  void require_room(const Context& context, Index domains) const {
    context.require_memory(size_product(domains, width(), width(), sizeof(double)),
                           fmt::format("the summaries of {} domains with {} terms", domains, terms.size()),
                           "use fewer terms or levels, or spread the domains over ranks");
  }

  void move_to(const Centring& next) {
    raw_grams = {};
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

  /// Returns the domain's place.
  Index count_rows(const std::string& name, Index count, Index arrival) {
    const auto [entry, is_new] = index_of.try_emplace(name, size());
    if (is_new) {
      names.push_back(name);
      rows.push_back(count);
      grams.resize_rows(size());
      arrivals.push_back(arrival);
    } else {
      rows[entry->second] += count;
      arrivals[entry->second] = std::min(arrivals[entry->second], arrival);
    }
    return entry->second;
  }

  /// Rows [time X Z y], end to end.
  void add_series(Index domain, std::span<const double> values) {
    if (values.empty()) return;
    series.resize(size(), Matrix(0, width() + 1));
    for (; !values.empty(); values = values.subspan(width() + 1))
      series[domain].append_row(values.first(width() + 1));
  }

  /// Column k was column source[k], or is new if that is -1.
  void rearrange(std::span<const Index> source, Index global_terms) {
    origins.rearrange(source);
    const Centring next = origins.centring(global_terms);
    // The old columns take the new origins first, since the intercept may be among those that go.
    Centring before = centring;
    for (Index k = 0; k < std::ssize(source) && !before.origin.empty(); ++k) {
      if (source[k] >= 0) before.origin[source[k]] = next.origin.empty() ? 0 : next.origin[k];
    }
    if (centring.origin.empty() && !next.origin.empty()) origins.give_up();
    move_to(before);
    centring = origins.centring(global_terms);
    grams = rearranged_triangles(grams, source);
    folds.make_room(std::ssize(source));
    for (auto& [name, domain] : folds.domains) domain.grams = rearranged_grams(domain.grams, source, width());
    for (Matrix& own : series) own = rearranged_series(own, source);
  }

  /// The last domain takes its place.
  void remove(Index domain) {
    raw_grams = {};
    const Index last = size() - 1;
    index_of[names[last]] = domain;
    index_of.erase(names[domain]);
    std::swap(names[domain], names[last]);
    rows[domain] = rows[last];
    arrivals[domain] = arrivals[last];
    if (domain < last) std::ranges::copy(grams.row(last), grams.row(domain).begin());
    if (!series.empty()) {
      std::swap(series[domain], series[last]);
      series.pop_back();
    }
    names.pop_back();
    rows.pop_back();
    arrivals.pop_back();
    grams.resize_rows(last);
  }

  /// In rounds, each of which frees about the room that it fills.
  void share_out(Communicator& ranks) {
    require_agreement(ranks, "terms", terms.global, terms.varying);
    const Index timed = ranks.total(std::ssize(series));
    require(timed == 0 || timed == ranks.total(size()), "either all rows have times, or none has");
    origins.agree(ranks);
    move_to(origins.centring(global()));
    folds.share_out(ranks, width());
    constexpr Index kValuesInRound = Index{1} << 18;
    for (Index next = 0; ranks.total(size() - next) > 0;) {
      std::vector<std::string> parts(ranks.size());
      for (Index sent = 0; sent < kValuesInRound && next < size();) {
        const int owner = ranks.owner(names[next]);
        if (owner == ranks.rank()) {
          ++next;
          continue;
        }
        const auto own = series.empty() ? std::span<const double>() : cells_of(series[next]);
        pack_all(parts[owner], names[next], rows[next], arrivals[next], grams.row(next), own);
        sent += grams.columns() + std::ssize(own);
        remove(next);
      }
      for (const std::string& part : ranks.exchange(std::move(parts))) receive(Unpacker(part));
    }
  }

  void receive(Unpacker from) {
    while (from.has_more()) {
      const auto name = from.take<std::string>();
      const auto count = from.take<Index>();
      const auto arrival = from.take<Index>();
      const Index domain = count_rows(name, count, arrival);
      add_to(grams.row(domain), from.take<std::vector<double>>());
      add_series(domain, from.take<std::vector<double>>());
    }
  }
};

Summaries::Summaries(Terms terms) : state_(std::make_unique<State>()) { set_terms(std::move(terms)); }

Summaries::Summaries(Sums&& sums) : Summaries(sums.terms) {
  static_cast<Sums&>(*state_) = std::move(sums);
  state_->origins.give_up();
  for (const std::string& name : state_->names) {
    state_->index_of.emplace(name, state_->arrived);
    state_->arrivals.push_back(state_->arrived++);
  }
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
  state_->add(context, rows, GroupedRows(domains).segments());
}

void Summaries::add(const Context& context, FloatMatrixView rows, std::span<const std::string> domains) {
  state_->add(context, rows, GroupedRows(domains).segments());
}

void Summaries::add(const Context& context, MatrixView rows, std::span<const Index> offsets,
                    std::span<const std::string> domains) {
  require(offsets.size() == domains.size() + 1 && offsets.front() == 0 && offsets.back() == rows.rows &&
              std::is_sorted(offsets.begin(), offsets.end()),
          "offsets must rise from 0 to the number of rows, with one more entry than there are domains");
  state_->add(context, rows, {{}, offsets, domains});
}

void Summaries::add_timed(const Context& context, MatrixView rows, std::span<const std::string> domains,
                          std::span<const double> times) {
  require(rows.location == Location::Host, "rows with times must be in host memory");
  require(std::ssize(times) == rows.rows, "each row needs a time");
  require_finite(times, "the times");
  const GroupedRows grouped(domains);
  const Segments segments = grouped.segments();
  state_->add(context, rows, segments, true);
  std::vector<double> values;
  for (std::size_t s = 0; s < segments.domains.size(); ++s) {
    values.clear();
    for (Index at = segments.offsets[s]; at < segments.offsets[s + 1]; ++at) {
      values.push_back(times[segments.row(at)]);
      for (Index j = 0; j < rows.columns; ++j) values.push_back(rows(segments.row(at), j));
    }
    state_->add_series(state_->index_of.at(segments.domains[s]), values);
  }
}

void Summaries::add(const DomainSums& sums, const Centring& centring) {
  State& state = *state_;
  const Index width = state.width();
  require(state.series.empty(), "sums have no times, so they cannot join rows that have");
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
  state.move_to(state.origins.centring(state.global()));
  for (auto& part : parts) recentre(part.gram, centring, state.centring);
  state.add_square(state.count_rows(sums.name, sums.all.rows, state.arrived++), parts.back().gram);
  state.folds.add(sums.name, std::span(parts).first(sums.thirds.size()), width);
}

Centring Summaries::mean_centring() const {
  Centring means = state_->centring;
  for (Index j = 0; j < std::ssize(means.origin); ++j) {
    if (means.origin[j] == 0) continue;
    double sum = 0;
    const int place = backend::symmetric(static_cast<int>(means.intercept), static_cast<int>(j));
    for (Index i = 0; i < domains(); ++i) sum += state_->grams(i, place);
    means.origin[j] += sum / static_cast<double>(total_rows());
  }
  return means;
}

DomainSums Summaries::sums_of(Index domain, const Centring& centring) const {
  require(domain >= 0 && domain < domains() && centring.origin.size() == state_->centring.origin.size(),
          "the domain and the centring must be the summaries' own");
  DomainSums sums{names()[domain],
                  {rows()[domain], state_->square(domain, centring)},
                  state_->folds.thirds_of(names()[domain])};
  for (auto& third : sums.thirds) recentre(third.gram, state_->centring, centring);
  return sums;
}

void Summaries::share_out(const Context& context) {
  Communicator& ranks = context.ranks();
  if (ranks.size() > 1) ranks.together([&] { state_->share_out(ranks); });
  state_->is_shared_out = true;
}

const Matrix& Summaries::grams() const {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  Matrix& raw = state_->raw_grams;
  if (raw.columns() > 0) return raw;
  raw = Matrix(0, state_->width() * state_->width());
  raw.reserve_rows(domains());
  for (Index i = 0; i < domains(); ++i) raw.append_row(gram(i));
  return raw;
}

std::vector<double> Summaries::gram(Index domain) const {
  require(domain >= 0 && domain < domains(), "the domain must be one of the summaries' own");
  return state_->square(domain, {});
}

Terms Summaries::independent_terms(const Context& context) const {
  Communicator& ranks = context.ranks();
  require_agreement(ranks, "terms", terms().global, terms().varying);
  Origins common = state_->origins;
  common.agree(ranks);
  return diffs::independent_terms(ranks, *state_, common.centring(state_->global()));
}

std::vector<std::string> Summaries::drop_aliased(const Context& context) {
  Terms kept = independent_terms(context);
  std::vector<std::string> dropped;
  for (const auto list : {&Terms::global, &Terms::varying}) {
    for (const std::string& term : terms().*list) {
      if (std::ranges::count(kept.*list, term) == 0) dropped.push_back(term);
    }
  }
  if (!dropped.empty()) set_terms(std::move(kept));
  return dropped;
}

const Terms& Summaries::terms() const { return state_->terms; }
Index Summaries::domains() const { return state_->size(); }
const std::vector<std::string>& Summaries::names() const { return state_->names; }
const std::vector<Index>& Summaries::rows() const { return state_->rows; }
Index Summaries::total_rows() const { return std::accumulate(rows().begin(), rows().end(), Index{0}); }
bool Summaries::is_shared_out() const { return state_->is_shared_out; }
const std::vector<Index>& Summaries::arrivals() const { return state_->arrivals; }
const Sums& Summaries::sums() const { return *state_; }

}  // namespace hetra::diffs
