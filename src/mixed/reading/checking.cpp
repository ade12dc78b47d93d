#include "hetra/io/checking.hpp"

#include <fmt/core.h>

#include "hetra/simulator.hpp"
#include "mixed/reading/model_rows.hpp"

namespace hetra::io {
namespace {

/// The values of the complete rows, at their places among all.
std::vector<double> spread(std::span<const double> values, const std::vector<bool>& is_complete) {
  std::vector<double> all(is_complete.size(), NAN);
  for (std::size_t i = 0, next = 0; i < all.size(); ++i) {
    if (is_complete[i]) all[i] = values[next++];
  }
  return all;
}

void note_incomplete(Index rows, Notes& notes) {
  if (rows > 0)
    notes.add(NoteKind::IncompleteRows,
              fmt::format("empty cells for {} {} with missing values, or with no weight", rows,
                          rows == 1 ? "row" : "rows"));
}

}  // namespace

TableColumns residuals_of(const Context& context, TableReader reader, const Design& design,
                          diffs::Predictor& predictor, const ResidualOptions& options) {
  if (options.replicates < 0 || options.stride < 1)
    throw InvalidArgument("the replicates cannot be negative");
  const diffs::Model& model = predictor.model();
  std::optional<diffs::Simulator> simulator;
  if (options.replicates > 0) simulator.emplace(model);
  TableColumns found{{{"prediction"}, {"residual"}, {"pearson"}, {"simulated"}}};
  std::vector<double> responses;
  std::vector<bool> is_complete;
  Index seen = 0;
  Index incomplete = 0;
  const ModelRows::Wanted wanted{
      predictor.level() != diffs::Level::Population && (model.has_effects || model.correlation),
      predictor.level() == diffs::Level::Domain, true};
  found.notes = ModelRows(reader, design, model, wanted).read([&](const ModelRow& row) {
    if (seen++ % options.stride > 0) return;
    is_complete.push_back(row.status == ModelRow::Status::Complete);
    incomplete += static_cast<Index>(row.status == ModelRow::Status::Incomplete ||
                                     (is_complete.back() && std::isnan(row.response)));
    const diffs::Residual own = is_complete.back()
                                    ? predictor.residual(row.domain, row.terms, row.details, row.response)
                                    : diffs::Residual();
    found.columns[0].values.push_back(own.prediction);
    found.columns[1].values.push_back(own.residual);
    found.columns[2].values.push_back(own.pearson);
    if (!is_complete.back()) return;
    responses.push_back(row.response);
    if (simulator) simulator->add(row.domain, row.terms, row.numbered);
  });
  found.columns[3].values =
      spread(simulator ? simulator->residuals(context, responses, options.replicates, options.seed)
                       : std::vector<double>(responses.size(), NAN),
             is_complete);
  note_incomplete(incomplete, found.notes);
  return found;
}

TableColumns simulate_table(const Context& context, TableReader reader, const RegressionModel& stored,
                            const ReplicateOptions& options) {
  const ModelTerms terms(stored.design);
  const bool counts_successes = terms.formula().response.calls("cbind");
  const bool has_trials = diffs::traits_of(stored.model.family).has_trials &&
                          (counts_successes || !stored.design.weights.empty());
  diffs::Simulator simulator(stored.model, options.keeps_effects);
  std::vector<double> trials;
  std::vector<bool> is_complete;
  Index incomplete = 0;
  TableColumns found;
  found.notes = ModelRows(reader, stored.design, stored.model, {true, false, has_trials})
                    .read([&](const ModelRow& row) {
                      is_complete.push_back(row.status == ModelRow::Status::Complete);
                      incomplete += static_cast<Index>(row.status == ModelRow::Status::Incomplete);
                      if (!is_complete.back()) return;
                      trials.push_back(row.details.trials);
                      simulator.add(row.domain, row.terms, row.numbered);
                    });
  note_incomplete(incomplete, found.notes);
  auto levels = has_trials && !counts_successes ? std::vector<std::string>() : response_levels(terms);
  Matrix drawn = simulator.draw(context, options.replicates, options.seed);
  for (Index r = 0; r < drawn.rows(); ++r) {
    for (Index i = 0; i < drawn.columns() && counts_successes; ++i)
      drawn(r, i) = std::round(drawn(r, i) * trials[i]);
    found.columns.push_back({fmt::format("sim_{}", r + 1),
                             levels.empty() ? OutputColumn::Type::Numbers : OutputColumn::Type::Labels,
                             spread(drawn.row(r), is_complete), levels});
  }
  return found;
}

}  // namespace hetra::io
