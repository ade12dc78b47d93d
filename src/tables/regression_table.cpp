#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "files/input_file.hpp"
#include "tables/regression_reader.hpp"

namespace hetra::io {

RegressionData read_regression(const Context& context, std::span<const std::string> paths,
                               const RegressionColumns& columns, const TableOptions& options) {
  Communicator& ranks = context.ranks();
  require_readable_list(ranks, paths);
  return ranks.together([&] {
    auto reader = ranks.rank() == 0 ? std::make_unique<TableReader>(paths.front(), options) : nullptr;
    DesignBuilder builder(ranks, reader.get(), columns);
    RegressionReader regression(context, builder.design(), builder.all_terms(), &builder, columns.subgroup);
    for (const std::string& path : ranks.share_of(paths)) {
      if (!reader) reader = std::make_unique<TableReader>(path, options);
      regression.read(*std::exchange(reader, nullptr));
    }
    return regression.finish(ranks, file_name(paths.front()));
  });
}

RegressionData read_regression(const Context& context, const Frame& frame, const RegressionColumns& columns,
                               const TableOptions& options) {
  Communicator alone;
  TableReader reader(frame, 0, frame.rows, options);
  DesignBuilder builder(alone, &reader, columns);
  RegressionReader regression(context, builder.design(), builder.all_terms(), &builder, columns.subgroup);
  regression.read(reader);
  return regression.finish(alone, reader.name());
}

std::vector<std::string> drop_aliased(const Context& context, RegressionData& data) {
  const auto varying = data.summaries.terms().varying;
  auto dropped = data.summaries.drop_aliased(context);
  for (const std::string& term : dropped) {
    const Intercept intercept = data.design.intercept;
    const bool is_centred = intercept == Intercept::Varying ||
                            (intercept == Intercept::Global && std::ranges::count(varying, term) == 0);
    if (is_centred || !data.offsets.contains(term)) continue;
    throw DataError(
        fmt::format("the column '{}' has an offset so large that rounding hides how it varies; centre it by "
                    "subtracting {}",
                    term, data.offsets[term]));
  }
  return dropped;
}

RegressionData read_calibration(const Context& context, TableReader reader, const Design& design,
                                const diffs::Terms& terms) {
  RegressionReader regression(context, design, terms, nullptr, "");
  regression.read(reader);
  Communicator alone;
  return regression.finish(alone, reader.name());
}

NoteList predict_table(TableReader reader, const Design& design, diffs::Predictor& predictor, bool by_domain,
                       const std::function<void(const std::optional<diffs::Prediction>&)>& emit) {
  Design used = design;
  if (!by_domain) used.time.clear();
  const auto columns = columns_of(used, reader);
  const auto terms = factors_of(design, predictor.model().terms);
  const Index domain = by_domain ? reader.find(design.domain) : -1;
  while (const auto batch = reader.next_batch()) {
    const Variables variables(*batch, used, columns, 1);
    std::vector<Index> rows(batch->rows());
    std::iota(rows.begin(), rows.end(), 0);
    Matrix values(batch->rows(), std::ssize(terms));
    evaluate_terms(terms, variables.cells(), rows, values.data(), 1);
    for (const Index row : rows) {
      const auto [missing, unknown] = variables.is_plain(row) ? Variables::Gaps() : variables.inspect(row);
      if (unknown >= 0) variables.reject_unknown_level(row, unknown);
      if (missing >= 0) {
        emit(std::nullopt);
      } else {
        const bool is_named = by_domain && batch->presence(row, domain) != Presence::Missing;
        emit(predictor.predict(std::string(is_named ? batch->text(row, domain) : ""), values.row(row),
                               used.time.empty() ? NAN : variables.cells().back()[row]));
      }
    }
  }
  ReadingNotes assumed;
  add_notes(assumed, design, reader, columns);
  Communicator alone;
  return assumed.joined(alone);
}

}  // namespace hetra::io
