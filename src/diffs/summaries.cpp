#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <string_view>
#include <unordered_map>

#include "core/checks.hpp"
#include "core/fallback.hpp"
#include "core/job.hpp"
#include "core/staging.hpp"
#include "hetra/diffs.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {

namespace {

// A step of a fit takes time cubic in the terms, and for each domain cubic in the varying ones.
constexpr Index kMostTerms = 2000;
constexpr Index kMostVaryingTerms = 256;
// Enough for many threads, and few enough that the parts' sums reuse their memory and their copies overlap.
constexpr Index kRowsAtOnceFromHost = 1 << 18;

}  // namespace

struct Summaries::State {
  Terms terms;
  std::vector<std::string> columns;  ///< of the rows, for messages
  std::vector<std::string> names;
  std::unordered_map<std::string, Index> index_of;
  std::vector<Index> rows;
  Matrix grams;
  std::vector<Index> arrivals;
  Index arrived = 0;
  bool is_shared_out = false;

  /// Segment s is rows order[offsets[s]] to order[offsets[s + 1] - 1]; without `order`, as they come.
  template <class T>
  void add_segments(const Context& context, BasicMatrixView<T> added, std::span<const Index> order,
                    std::span<const Index> offsets, std::span<const std::string> domains) {
    require(added.columns == std::ssize(columns),
            "a row needs the global terms, the varying terms and the response");
    Index done = 0;
    with_fallback(context, [&] { add_remaining(context, added, order, offsets, domains, done); });
  }

  /// `done` counts the rows that have been added, so that the CPU can go on where a GPU failed.
  template <class T>
  void add_remaining(const Context& context, BasicMatrixView<T> added, std::span<const Index> order,
                     std::span<const Index> offsets, std::span<const std::string> domains, Index& done) {
    const double cells = size_product(added.rows, added.columns);
    Job job(context, {WorkKind::Grams, cells * size_product(added.columns), cells * sizeof(double)},
            added.location);
    require_bounded(job, added, "the rows", columns);
    if (added.rows == 0) return;
    job.stage("summarising rows");
    is_shared_out = false;
    const Index values_each = added.columns + 1 + grams.columns() * std::ssize(domains) / added.rows;
    const Index fitting = job.rows_at_once(values_each * static_cast<Index>(sizeof(double)));
    const Index most = added.location == Location::Host ? std::min(fitting, kRowsAtOnceFromHost) : fitting;
    const Index skipped = done;
    const auto stage = [&](Index first, Index count) {
      return order.empty() ? Input<>(job.backend(), Source<>(added.slice(skipped + first, count)))
                           : Input<>(job.backend(), Source<>(added), order.subspan(skipped + first, count));
    };
    Index segment = 0;
    std::vector<Index> cuts;
    Matrix parts;
    std::optional<Output<>> out;
    const auto start = [&](const Input<>& part, Index /*first*/) {
      const Index count = part.rows().count;
      segment = std::upper_bound(offsets.begin(), offsets.end(), done) - offsets.begin() - 1;
      cuts = {0};
      while (cuts.back() < count) cuts.push_back(std::min(count, offsets[segment + cuts.size()] - done));
      parts = Matrix(std::ssize(cuts) - 1, grams.columns());
      job.backend().segment_gram(part.rows(), cuts, out.emplace(job.backend(), parts).data());
    };
    in_parts(job.backend(), added.rows - skipped, most, stage, start, [&] {
      out->fetch();
      for (Index s = 0; s < parts.rows(); ++s)
        add_gram(domains[segment + s], cuts[s + 1] - cuts[s], parts.row(s),
                 (Index{context.ranks().rank()} << 40) + arrived++);
      done += cuts.back();
    });
  }

  template <class T>
  void add_named(const Context& context, BasicMatrixView<T> added, std::span<const std::string> domains) {
    require(std::ssize(domains) == added.rows, "each row needs the name of its domain");
    // A counting sort by domain.
    std::unordered_map<std::string_view, Index> segment_of;
    std::vector<std::string> met;
    std::vector<Index> segments(domains.size());
    std::vector<Index> offsets{0};
    for (std::size_t i = 0; i < domains.size(); ++i) {
      const auto [entry, is_new] = segment_of.try_emplace(domains[i], std::ssize(met));
      if (is_new) {
        met.push_back(domains[i]);
        offsets.push_back(0);
      }
      segments[i] = entry->second;
      ++offsets[entry->second + 1];
    }
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    std::vector<Index> order;
    if (!std::is_sorted(segments.begin(), segments.end())) {
      order.resize(added.rows);
      auto next = offsets;
      for (Index i = 0; i < added.rows; ++i) order[next[segments[i]]++] = i;
    }
    add_segments(context, added, order, offsets, met);
  }

  void add_gram(const std::string& name, Index count, std::span<const double> gram, Index arrival) {
    if (count == 0) return;
    const auto [entry, is_new] = index_of.try_emplace(name, std::ssize(names));
    if (is_new) {
      names.push_back(name);
      rows.push_back(count);
      grams.append_row(gram);
      arrivals.push_back(arrival);
      return;
    }
    rows[entry->second] += count;
    arrivals[entry->second] = std::min(arrivals[entry->second], arrival);
    const auto total = grams.row(entry->second);
    std::transform(total.begin(), total.end(), gram.begin(), total.begin(), std::plus());
  }

  /// The last domain takes its place.
  void remove(Index domain) {
    const Index last = std::ssize(names) - 1;
    index_of[names[last]] = domain;
    index_of.erase(names[domain]);
    std::swap(names[domain], names[last]);
    rows[domain] = rows[last];
    arrivals[domain] = arrivals[last];
    if (domain < last) std::ranges::copy(grams.row(last), grams.row(domain).begin());
    names.pop_back();
    rows.pop_back();
    arrivals.pop_back();
    grams.resize_rows(last);
  }

  /// In rounds, each of which frees about the room that it fills.
  void share_out(Communicator& ranks) {
    require_agreement(ranks, "terms", terms.global, terms.varying);
    const Index each_round = 1 + (Index{1} << 18) / grams.columns();
    for (Index next = 0; ranks.total(std::ssize(names) - next) > 0;) {
      std::vector<std::string> parts(ranks.size());
      for (Index sent = 0; sent < each_round && next < std::ssize(names);) {
        const int owner = ranks.owner(names[next]);
        if (owner == ranks.rank()) {
          ++next;
          continue;
        }
        pack_all(parts[owner], names[next], rows[next], arrivals[next], grams.row(next));
        remove(next);
        ++sent;
      }
      for (const std::string& part : ranks.exchange(std::move(parts))) receive(Unpacker(part));
    }
  }

  void receive(Unpacker from) {
    while (from.has_more()) {
      const auto name = from.take<std::string>();
      const auto count = from.take<Index>();
      const auto arrival = from.take<Index>();
      add_gram(name, count, from.take<std::vector<double>>(), arrival);
    }
  }
};

Summaries::Summaries(Terms terms) : state_(std::make_unique<State>()) { set_terms(std::move(terms)); }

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

  const Index width = std::ssize(columns);
  require_memory(size_product(domains(), width, width, sizeof(double)),
                 "the summaries of these domains and terms");
  Matrix moved(domains(), width * width);
  for (Index i = 0; i < domains(); ++i) {
    for (Index at = 0; at < width * width; ++at) {
      const Index row = source[at / width];
      const Index column = source[at % width];
      if (row >= 0 && column >= 0) moved(i, at) = state_->grams(i, row * old_width + column);
    }
  }
  state_->grams = std::move(moved);
  state_->columns = std::move(columns);
  state_->terms = std::move(terms);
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
  state_->add_segments(context, rows, {}, offsets, domains);
}

void Summaries::share_out(const Context& context) {
  Communicator& ranks = context.ranks();
  if (ranks.size() > 1) ranks.together([&] { state_->share_out(ranks); });
  state_->is_shared_out = true;
}

const Terms& Summaries::terms() const { return state_->terms; }
Index Summaries::domains() const { return std::ssize(state_->names); }
const std::vector<std::string>& Summaries::names() const { return state_->names; }
const std::vector<Index>& Summaries::rows() const { return state_->rows; }
Index Summaries::total_rows() const { return std::accumulate(rows().begin(), rows().end(), Index{0}); }
const Matrix& Summaries::grams() const { return state_->grams; }
bool Summaries::is_shared_out() const { return state_->is_shared_out; }
const std::vector<Index>& Summaries::arrivals() const { return state_->arrivals; }

}  // namespace hetra::diffs
