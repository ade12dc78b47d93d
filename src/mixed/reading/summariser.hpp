#pragma once

#include <map>

#include "hetra/io/batch.hpp"
#include "hetra/mixed.hpp"
#include "mixed/formula/terms.hpp"

namespace hetra::io {

/// Collects rows of terms and adds them to summaries. It adds a fixed number of rows at a time, so that the
/// sums do not depend on where a table's batches end, which differs between its formats.
class Summariser {
 public:
  Summariser(const Context& context, diffs::Summaries& summaries)
      : context_(context), summaries_(summaries) {}

  /// The summaries' terms from now on, and then the response. What has been collected must be flushed.
  void use(std::vector<Term> terms);
  /// `times` and `weights` are columns like the variables, or empty.
  void add(std::span<const Cells> variables, const Labels& domains, std::span<const Index> rows, Cells times,
           Cells weights);
  void flush();
  /// Of a variable that is a term by itself, in the rows so far.
  [[nodiscard]] ValueRange range(Index variable) { return ranges_[variable]; }

 private:
  const Context& context_;
  diffs::Summaries& summaries_;
  std::vector<Term> terms_;
  Matrix values_;
  Index collected_ = 0;
  std::vector<Index> starts_;  ///< of each run of rows with one domain
  std::vector<std::string> names_;
  std::vector<double> times_, weights_;
  std::map<Index, ValueRange> ranges_;
};

}  // namespace hetra::io
