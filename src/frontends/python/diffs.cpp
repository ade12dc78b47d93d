#include <cmath>
#include <nlohmann/json.hpp>

#include "frontends/python/support.hpp"
#include "jobs/regression/checking.hpp"
#include "jobs/regression/fit_output.hpp"
#include "jobs/regression/means.hpp"
#include "jobs/regression/predict.hpp"
#include "jobs/regression/summarise.hpp"
#include "support/unicode.hpp"

namespace hetra::python {
namespace {

using jobs::Fitted;

Fitted fit_table(const Context& context, const AnyTable& table, const Given& given) {
  return jobs::fit_table(context, table.input(), settings_from<jobs::FitSettings>(given));
}

/// The fit takes a copy, since the caller may add more rows while it is in use.
Fitted fit_summaries(const diffs::Summaries& summaries, const Context& context, const Given& given) {
  const auto settings = settings_from<jobs::MethodSettings>(given);
  return jobs::fit_summaries(context, std::make_shared<diffs::Summaries>(summaries.copy()), {}, settings);
}

template <class T>
void add_rows(diffs::Summaries& summaries, const Context& context, const Array<T>& rows, const Codes& codes,
              Names names) {
  for (std::string& name : names) name = composed(std::move(name));
  Names domains;
  domains.reserve(codes.size());
  for (const Index code : std::span(codes.data(), codes.size())) {
    if (code < 0) throw DataError("row " + std::to_string(domains.size() + 1) + " has no domain");
    domains.push_back(names.at(code));
  }
  summaries.add(context, view_of(rows), domains);
}

jobs::FitResult result_of(const Fitted& fitted) {
  return {fitted, fitted.fit, fitted.summaries->names(), fitted.summaries->total_rows()};
}

auto predict(const io::RegressionModel& stored, const Context& context, const AnyTable& table,
             const AnyTable* calibration, const Given& given) {
  const auto found = jobs::predict(context, stored, table.input(), optional_input(calibration).get(),
                                   settings_from<jobs::PredictSettings>(given));
  return as_table(found.columns(), found.result());
}

auto residuals_of(const io::RegressionModel& stored, const Context& context, const AnyTable& table,
                  const AnyTable* calibration, const Given& given) {
  const auto found = jobs::residuals(context, stored, table.input(), optional_input(calibration).get(),
                                     settings_from<jobs::ResidualSettings>(given));
  return as_table(found.columns, found.result());
}

auto simulate(const io::RegressionModel& stored, const Context& context, const AnyTable& table,
              const Given& given) {
  const auto found =
      jobs::simulate(context, stored, table.input(), settings_from<jobs::ReplicateSettings>(given));
  return as_table(found.columns, found.result());
}

auto means_of(const io::RegressionModel& stored, const Given& given) {
  const jobs::Means means(stored, settings_from<jobs::MeansSettings>(given));
  return std::tuple(jobs::Result(means.json(), means.notes()), means.text());
}

Names label_columns(const io::RegressionModel& stored) {
  Names labels = stored.design.groups;
  labels.push_back(stored.design.domain);
  if (!stored.design.dates.empty()) labels.push_back(stored.design.dates);
  for (const auto& variable : stored.design.variables) {
    if (!variable.levels.empty()) labels.push_back(variable.column);
  }
  return labels;
}

}  // namespace

void bind_diffs(nb::module_& module) {
  nb::class_<io::RegressionModel>(module, "Model")
      .def_prop_ro("labels", label_columns)
      .def_static("from_bytes",
                  [](const nb::bytes& bytes) { return io::regression_from_bytes(viewed(bytes)); })
      .def("to_bytes", [](const io::RegressionModel& self) { return as_bytes(io::to_bytes(self)); })
      .def_static("load", io::load_regression, WithoutGil())
      .def("save", io::save_regression, WithoutGil())
      .def("means", means_of, WithoutGil())
      .def("residuals", residuals_of, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), WithoutGil())
      .def("simulate", simulate, WithoutGil())
      .def("predict", predict, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), WithoutGil());
  nb::class_<Fitted>(module, "Fit")
      .def("result", [](const Fitted& self) { return jobs::fit_result(result_of(self)); })
      .def(
          "text", [](const Fitted& self) { return jobs::fit_text(result_of(self)); }, WithGil())
      .def("domains",
           [](const Fitted& self) {
             const diffs::Fit none;
             const diffs::Fit& fit = self.fit.has_effects ? self.fit : none;
             return std::tuple(self.fit.has_effects ? self.summaries->names() : Names(), fit.subgroup_of,
                               fit.probability, to_numpy(fit.domain_coefficients));
           })
      .def("suggested",
           [](const Fitted& self) {
             return self.fit.suggested ? self.fit.suggested->subgroup_of : std::vector<Index>();
           })
      .def("effect_errors",
           [](const Fitted& self) {
             return to_numpy(self.fit.has_effects ? self.fit.effect_errors : Matrix());
           })
      .def("replicates",
           [](const Fitted& self) { return to_numpy(self.bootstrap ? self.bootstrap->estimates : Matrix()); })
      .def("probabilities", [](const Fitted& self) { return to_numpy(self.fit.probabilities); })
      .def("model", &Fitted::model);
  nb::class_<diffs::Summaries>(module, "Summaries")
      .def("__init__",
           [](diffs::Summaries* self, Names global, Names varying) {
             new (self) diffs::Summaries({std::move(global), std::move(varying)});
           })
      .def("add", add_rows<double>, WithoutGil())
      .def("add", add_rows<float>, WithoutGil())
      .def("copy", &diffs::Summaries::copy)
      .def("fit", fit_summaries, WithoutGil());
  module.def("fit", fit_table, WithoutGil());
  module.def(
      "fit_files",
      [](const Context& context, const Names& paths, const Given& given) {
        return jobs::fit_table(context, {paths}, settings_from<jobs::FitSettings>(given));
      },
      WithoutGil());
  module.def(
      "summarise",
      [](const Context& context, const AnyTable& table, const std::string& path, const Given& given) {
        return jobs::summarise(context, table.input(), settings_from<jobs::SummariseSettings>(given), path);
      },
      WithoutGil());
  module.def("formula_columns",
             [](const std::string& formula, const std::string& dispersion, const std::string& zero) {
               io::FormulaColumns columns = io::formula_columns(formula, dispersion, zero);
               return std::tuple(std::move(columns.values), std::move(columns.labels));
             });
}

}  // namespace hetra::python
