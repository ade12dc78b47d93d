#include <cmath>
#include <nlohmann/json.hpp>

#include "jobs/fit_output.hpp"
#include "jobs/words.hpp"
#include "python/support.hpp"

namespace hetra::python {
namespace {

using jobs::Fitted;
using jobs::OptionText;

jobs::FitSettings fit_settings(OptionText& text) {
  jobs::FitSettings settings;
  settings.read(text);
  text.finish();
  settings.validate();
  return settings;
}

Fitted fit_table(const Context& context, const AnyTable& table, std::string domain, std::string response,
                 std::string subgroup, Names global, Names varying, Names categorical,
                 const std::string& options) {
  io::RegressionColumns columns{.domain = std::move(domain),
                                .response = std::move(response),
                                .global = std::move(global),
                                .varying = std::move(varying),
                                .subgroup = std::move(subgroup),
                                .categorical = std::move(categorical)};
  OptionText text(options.c_str());
  text.read("intercept", columns.intercept, words::kIntercepts);
  const auto settings = fit_settings(text);
  return fit_regression(context,
                        table.path ? io::read_regression(context, {&*table.path, 1}, columns)
                                   : io::read_regression(context, table.frame, columns),
                        settings);
}

/// Each term is then the column of its name, and the domain is the column "domain".
Fitted fit_summaries(const diffs::Summaries& summaries, const Context& context, const std::string& options) {
  io::RegressionData data{summaries.copy(), {"domain", "response", io::Intercept::None, {}}};
  for (const std::string& term : summaries.terms().global) data.design.variables.push_back({term, false, {}});
  for (const std::string& term : summaries.terms().varying) data.design.variables.push_back({term, true, {}});
  OptionText text(options.c_str());
  return fit_regression(context, std::move(data), fit_settings(text));
}

template <class T>
void add_rows(diffs::Summaries& summaries, const Context& context, const Array<T>& rows, const Codes& codes,
              const Names& names) {
  Names domains;
  domains.reserve(codes.size());
  for (const Index code : std::span(codes.data(), codes.size())) {
    if (code < 0) throw DataError("row " + std::to_string(domains.size() + 1) + " has no domain");
    domains.push_back(names.at(code));
  }
  summaries.add(context, view_of(rows), domains);
}

jobs::FitResult result_of(const Fitted& fitted) {
  return {fitted, fitted.fit, fitted.data.summaries.names(), fitted.data.summaries.total_rows()};
}

auto predict(const io::RegressionModel& stored, const Context& context, const AnyTable& table,
             const AnyTable* calibration, const std::string& options) {
  diffs::Level level = diffs::Level::Domain;
  OptionText text(options.c_str());
  text.read("level", level, words::kLevels);
  text.finish();
  diffs::Predictor predictor(stored.model, level);
  if (calibration != nullptr)
    predictor.calibrate(
        io::read_calibration(context, calibration->open(), stored.design, stored.model.terms).summaries);
  Matrix found(0, 4);
  io::predict_table(
      table.open(), stored.design, predictor, level != diffs::Level::Population, [&](const auto& row) {
        const auto own = row.value_or(diffs::Prediction{NAN, NAN, NAN});
        found.append_row(std::array{own.value, own.lower, own.upper, static_cast<double>(own.subgroup)});
        if (found.rows() % 4096 == 0) context.pulse("predicting");
      });
  return to_numpy(std::move(found));
}

Names label_columns(const io::RegressionModel& stored) {
  Names labels{stored.design.domain};
  for (const auto& variable : stored.design.variables) {
    if (!variable.levels.empty()) labels.push_back(variable.column);
  }
  return labels;
}

Names subgroup_names(const io::RegressionModel& stored) {
  Names names;
  names.reserve(stored.model.subgroups.size());
  for (const auto& subgroup : stored.model.subgroups) names.push_back(subgroup.name);
  return names;
}

}  // namespace

void bind_diffs(nb::module_& module) {
  nb::class_<io::RegressionModel>(module, "Model")
      .def_prop_ro("labels", label_columns)
      .def_prop_ro("subgroups", subgroup_names)
      .def_static("load", io::load_regression, WithoutGil())
      .def("save", io::save_regression, WithoutGil())
      .def("predict", predict, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), WithoutGil());
  nb::class_<Fitted>(module, "Fit")
      .def("json", [](const Fitted& self) { return jobs::json_text(jobs::subgroups_json(result_of(self))); })
      .def("text", [](const Fitted& self) { return jobs::fit_text(result_of(self)); })
      .def("notes", [](const Fitted& self) { return jobs::fit_notes(result_of(self)); })
      .def("domains",
           [](const Fitted& self) {
             return std::tuple(self.data.summaries.names(), self.fit.subgroup_of, self.fit.probability,
                               to_numpy(self.fit.domain_coefficients));
           })
      .def("model", [](const Fitted& self) {
        return io::RegressionModel{self.data.design, diffs::make_model(self.data.summaries, self.fit)};
      });
  nb::class_<diffs::Summaries>(module, "Summaries")
      .def("__init__",
           [](diffs::Summaries* self, Names global, Names varying) {
             new (self) diffs::Summaries({std::move(global), std::move(varying)});
           })
      .def("add", add_rows<double>, WithoutGil())
      .def("add", add_rows<float>, WithoutGil())
      .def("fit", fit_summaries, WithoutGil());
  module.def("fit", fit_table, WithoutGil());
}

}  // namespace hetra::python
