#include "mixed/reading/summariser.hpp"

#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace hetra::io {
namespace {

// A megabyte, which stays in the cache until it is summarised.
constexpr Index kValuesAtOnce = Index{1} << 17;

}  // namespace

void Summariser::use(std::vector<Term> terms) {
  terms_ = std::move(terms);
  const Index width = std::ssize(terms_);
  if (width != values_.columns()) values_ = Matrix((kValuesAtOnce + width - 1) / width, width);
}

void Summariser::add(std::span<const Cells> variables, const Labels& domains, std::span<const Index> rows,
                     Cells times, Cells weights) {
  while (!rows.empty()) {
    const auto some = rows.first(std::min(std::ssize(rows), values_.rows() - collected_));
    const auto ranges =
        evaluate_terms(terms_, variables, some, values_.row(collected_).data(), context_.threads());
    for (std::size_t k = 0; k < terms_.size(); ++k) {
      if (terms_[k].size() == 1 && terms_[k][0].level < 0) ranges_[terms_[k][0].variable].add(ranges[k]);
    }
    Index last = -1;
    for (const Index row : some) {
      const Index code = domains.codes[row];
      if (code != std::exchange(last, code) && (names_.empty() || names_.back() != domains.levels[code])) {
        starts_.push_back(collected_);
        names_.push_back(domains.levels[code]);
      }
      if (!times.empty()) times_.push_back(times[row]);
      if (!weights.empty()) weights_.push_back(weights[row]);
      ++collected_;
    }
    if (collected_ == values_.rows()) flush();
    rows = rows.subspan(some.size());
  }
}

void Summariser::flush() {
  if (collected_ == 0) return;
  const MatrixView rows = MatrixView(values_).slice(0, collected_);
  starts_.push_back(collected_);
  const auto names_of_rows = [&] {
    std::vector<std::string> names;
    for (std::size_t run = 0; run < names_.size(); ++run) names.resize(starts_[run + 1], names_[run]);
    return names;
  };
  if (!times_.empty() || std::ranges::count(weights_, 1) < std::ssize(weights_)) {
    diffs::Observations observations{.rows = Matrix(rows), .weights = weights_, .times = times_};
    std::unordered_map<std::string_view, Index> level_of;
    for (std::size_t run = 0; run < names_.size(); ++run) {
      const auto [entry, is_new] = level_of.try_emplace(names_[run], std::ssize(level_of));
      if (is_new) observations.domains.names.push_back(names_[run]);
      observations.domains.of_row.resize(starts_[run + 1], entry->second);
    }
    summaries_.add(context_, std::move(observations));
  } else if (std::ssize(names_) == collected_) {
    summaries_.add(context_, rows, names_);
  } else if (std::unordered_set<std::string_view>(names_.begin(), names_.end()).size() == names_.size()) {
    summaries_.add(context_, rows, starts_, names_);
  } else {
    summaries_.add(context_, rows, names_of_rows());
  }
  times_.clear();
  weights_.clear();
  collected_ = 0;
  starts_.clear();
  names_.clear();
}

}  // namespace hetra::io
