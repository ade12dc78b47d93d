#include <fmt/core.h>

#include <algorithm>

#include "files/input_file.hpp"
#include "mixed/reading/regression_reader.hpp"

namespace hetra::io {
namespace {

RegressionData read_one(const Context& context, Communicator& ranks, TableReader& reader,
                        const RegressionColumns& columns) {
  DesignBuilder builder(ranks, ranks.rank() == 0 ? &reader : nullptr, columns);
  RegressionReader regression(context, builder, columns);
  regression.read(reader);
  return regression.finish(ranks, reader.name(), reader.options());
}

}  // namespace

RegressionData read_regression(const Context& context, std::span<const std::string> paths,
                               const RegressionColumns& columns, const TableOptions& options) {
  Communicator& ranks = context.ranks();
  require_readable_list(ranks, paths);
  return ranks.together([&] {
    auto reader = ranks.rank() == 0 ? std::make_unique<TableReader>(paths.front(), options) : nullptr;
    DesignBuilder builder(ranks, reader.get(), columns);
    RegressionReader regression(context, builder, columns);
    for (const std::string& path : ranks.share_of(paths)) {
      if (!reader) reader = std::make_unique<TableReader>(path, options);
      regression.read(*std::exchange(reader, nullptr));
    }
    return regression.finish(ranks, file_name(paths.front()), options);
  });
}

RegressionData read_regression(const Context& context, const Frame& frame, const RegressionColumns& columns,
                               const TableOptions& options, FrameHolds holds) {
  Communicator alone;
  Communicator& ranks = holds == FrameHolds::RanksShare ? context.ranks() : alone;
  return ranks.together([&] {
    TableReader reader(frame, 0, frame.rows, options);
    return read_one(context, ranks, reader, columns);
  });
}

RegressionData read_regression(const Context& context, TableReader& reader,
                               const RegressionColumns& columns) {
  Communicator alone;
  return read_one(context, alone, reader, columns);
}

std::vector<std::string> drop_aliased(const Context& context, RegressionData& data) {
  const auto varying = data.summaries.terms().varying;
  data.design.aliases = data.summaries.aliases(context);
  data.summaries.drop(data.design.aliases);
  std::vector<std::string> dropped;
  for (const diffs::Alias& alias : data.design.aliases) {
    const std::string& term = dropped.emplace_back(alias.term);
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

RegressionData calibrate(const Context& context, TableReader reader, const Design& design,
                         diffs::Predictor& predictor) {
  RegressionReader regression(context, design, predictor.model());
  regression.read(reader);
  Communicator alone;
  RegressionData data = regression.finish(alone, reader.name(), reader.options());
  predictor.calibrate(data.summaries);
  return data;
}

}  // namespace hetra::io
