#include "jobs/regression/predict.hpp"

#include <fmt/core.h>

#include <array>
#include <nlohmann/json.hpp>
#include <tuple>
#include <unordered_set>

#include "hetra/spelling.hpp"
#include "jobs/text.hpp"
#include "jobs/waiting.hpp"
#include "support/names.hpp"

namespace hetra::jobs {

using diffs::Level;

void declare_level(Options& options, Level& level) {
  options.add("level", level,
              {{"domain", Level::Domain}, {"subgroup", Level::Subgroup}, {"population", Level::Population}},
              "Predict with the domain's own coefficients, its subgroup's, or the mean of all");
}

void PredictSettings::declare(Options& options) {
  declare_level(options, level);
  options.add("scale", is_on_link, {{"response", false}, {"link", true}},
              "Predict the response, or the linear predictor, whose interval leaves out the noise");
  options.add_reading(tables);
}

Json Predicted::json() const {
  Json object{
      {"rows", rows.size()}, {"incomplete_rows", incomplete_rows}, {"new_domain_rows", new_domain_rows}};
  add_convergence(object, {});
  add_notes(object, notes);
  return object;
}

Result Predicted::result() const { return {json(), notes}; }

std::vector<io::OutputColumn> Predicted::columns() const {
  std::vector<io::OutputColumn> all{
      {"prediction"}, {"lower"}, {"upper"}, {"subgroup", io::OutputColumn::Type::Labels, {}, subgroups}};
  for (const std::string& category : categories) all.push_back({"p_" + category});
  for (const diffs::Prediction& row : rows) {
    const std::array values{row.value, row.lower, row.upper,
                            row.subgroup < 0 ? NAN : static_cast<double>(row.subgroup)};
    for (std::size_t j = 0; j < all.size(); ++j)
      all[j].values.push_back(j < values.size()           ? values.at(j)
                              : row.probabilities.empty() ? NAN
                                                          : row.probabilities[j - values.size()]);
  }
  return all;
}

void calibrate(const Context& context, io::TableReader rows, const io::Design& design,
               diffs::Predictor& predictor, Notes& notes) {
  const auto data = io::calibrate(context, std::move(rows), design, predictor);
  for (const Note& note : data.notes) notes.add(note.kind, "among the calibration rows, " + note.text);
  if (data.dropped_rows > 0)
    notes.add(NoteKind::DroppedRows,
              fmt::format("dropped {} with missing values", counted(data.dropped_rows, "calibration row")));
}

namespace {

/// Coarse enough that all spellings of a domain share it, also where its name combines several columns'.
std::string coarse_key(std::string_view name) {
  std::string key = folded(std::string(name));
  std::erase_if(key, [](char byte) { return byte == '0' || byte == '.' || byte == ' '; });
  return key;
}

/// The tables of one prediction, each opened when it is first needed.
class Tables {
 public:
  Tables(const Context& context, const Input& table, const Input* calibration, io::TableOptions options)
      : context_(context), inputs_{&table, calibration}, options_(std::move(options)) {}

  [[nodiscard]] const Input& table() const { return *inputs_[0]; }
  [[nodiscard]] bool calibrates() const { return inputs_[1] != nullptr; }
  io::TableReader take_table() { return take(0); }
  io::TableReader take_calibration() { return take(1); }

  /// The domains that they name; none if they are too long for a first reading to pay.
  std::optional<std::set<std::string>> domains(const io::Design& design, bool by_domain) {
    constexpr Index kMostRows = 100'000;
    io::TableOptions twice = options_;
    twice.keeps_stream = true;
    std::set<std::string> names;
    for (std::size_t k = by_domain ? 0 : 1; k < inputs_.size() && inputs_.at(k) != nullptr; ++k) {
      io::TableReader& reader = readers_.at(k).emplace(inputs_.at(k)->open(context_, twice));
      reader.watch(nullptr);  // this is not the thread that reports progress
      auto found = io::domains_in(reader, design, kMostRows);
      reader.rewind_last();
      if (!found) return std::nullopt;
      names.merge(*found);
    }
    return names;
  }

 private:
  io::TableReader take(std::size_t k) {
    auto& reader = readers_.at(k);
    return reader ? *std::move(reader) : inputs_.at(k)->open(context_, options_);
  }

  const Context& context_;
  std::array<const Input*, 2> inputs_;
  io::TableOptions options_;
  std::array<std::optional<io::TableReader>, 2> readers_;
};

Predicted predict_tables(const Context& context, io::RegressionModel stored, Tables& tables,
                         const PredictSettings& settings) {
  Predicted found;
  for (const auto& subgroup : stored.model.subgroups) found.subgroups.push_back(subgroup.name);
  found.categories = stored.model.nuisance.categories;
  const bool has_effects = stored.model.has_effects;
  const bool by_domain = settings.level != Level::Population && (has_effects || stored.model.correlation);
  diffs::Predictor predictor(std::move(stored.model), settings.level);
  if (tables.calibrates())
    calibrate(context, tables.take_calibration(), stored.design, predictor, found.notes);

  Index early_rows = 0;
  Index withheld_rows = 0;
  const auto keep = [&](const std::optional<diffs::Prediction>& row) {
    diffs::Prediction& own = found.rows.emplace_back(row.value_or(diffs::Prediction{NAN, NAN, NAN}));
    if (settings.is_on_link)
      std::tie(own.value, own.lower, own.upper) = std::tie(own.link, own.link_lower, own.link_upper);
    found.incomplete_rows += static_cast<Index>(!row);
    found.new_domain_rows += static_cast<Index>(by_domain && has_effects && row && row->subgroup < 0);
    early_rows += static_cast<Index>(row && row->lacks_neighbours);
    withheld_rows += static_cast<Index>(row && row->lacks_effect);
    if (found.rows.size() % 4096 == 0) context.pulse("predicting");
  };
  const Notes assumed = tables.table().naming_shortage("the predictions", "predict the table in parts", [&] {
    io::TableReader reader = tables.take_table();
    reader.watch([&] { context.pulse("predicting"); });
    return io::predict_table(std::move(reader), stored.design, predictor, by_domain, keep);
  });
  found.notes.add(assumed);
  if (found.incomplete_rows > 0) {
    found.notes.push_back({NoteKind::IncompleteRows, fmt::format("no prediction for {} with missing values",
                                                                 counted(found.incomplete_rows, "row"))});
  }
  if (early_rows > 0) {
    found.notes.push_back(
        {NoteKind::Guarded, fmt::format("for {} within the fitted times, the neighbouring rows would have "
                                        "helped; a fit with {} stores them",
                                        counted(early_rows, "row"), spelt("keep-rows", "true"))});
  }
  if (withheld_rows > 0) {
    found.notes.push_back(
        {NoteKind::Guarded,
         fmt::format("for {}, the stored model lacks an effect that would give a single answer "
                     "away; a fit with {} stores it",
                     counted(withheld_rows, "row"), spelt("keep-rows", "true"))});
  }
  if (found.new_domain_rows > 0) {
    found.notes.push_back({NoteKind::NewDomains,
                           fmt::format("the population's prediction for {} of new domains; {} can place them",
                                       counted(found.new_domain_rows, "row"), spelt("calibrate"))});
  }
  return found;
}

}  // namespace

Predicted predict(const Context& context, io::RegressionModel stored, const Input& table,
                  const Input* calibration, const PredictSettings& settings) {
  Tables tables(context, table, calibration, settings.tables);
  return predict_tables(context, std::move(stored), tables, settings);
}

Predicted predict_from_file(const Context& context, const std::string& model, const Input& table,
                            const Input* calibration, const PredictSettings& settings) {
  Tables tables(context, table, calibration, settings.tables);
  std::exception_ptr table_fault;  // it waits, since a damaged model may be its cause
  const auto choose = [&](const io::Design& design) -> io::DomainFilter {
    std::optional<std::set<std::string>> names;
    if (!design.formula.empty() && !io::formula_columns(design.formula).has_effects) return nullptr;
    try {
      names = tables.domains(design, settings.level != Level::Population);
    } catch (const DataError&) {
      table_fault = std::current_exception();
    }
    if (!names) return nullptr;
    std::unordered_set<std::string> wanted;
    for (const std::string& name : *names) wanted.insert(coarse_key(name));
    return [wanted = std::move(wanted)](std::string_view name) { return wanted.contains(coarse_key(name)); };
  };
  auto stored =
      while_pulsing(context, "reading the model", [&] { return io::load_regression_for(model, choose); });
  if (table_fault) std::rethrow_exception(table_fault);
  return predict_tables(context, std::move(stored), tables, settings);
}

}  // namespace hetra::jobs
