#include <algorithm>

#include "frontends/python/support.hpp"
#include "hetra/io/spec_file.hpp"
#include "jobs/audit/audit.hpp"
#include "jobs/market/reuse.hpp"
#include "jobs/market/train.hpp"

namespace hetra::python {
namespace {

using jobs::Market;
using learnware::Spec;

auto with_result(const jobs::Specified& job) { return std::tuple(job.found.spec, job.result()); }

auto create(const Context& context, const AnyTable& table, const Given& given) {
  return with_result(jobs::specify_table(context, table.input(), settings_from<jobs::SpecSettings>(given)));
}

template <class T>
auto create_in_place(const Context& context, const Array<T>& rows, Names columns, const Given& given) {
  if (columns.empty()) {
    for (std::size_t j = 0; j < rows.shape(1); ++j) columns.push_back(std::to_string(j));
  }
  const auto settings = settings_from<jobs::ReductionSettings>(given);
  if constexpr (std::is_same_v<T, float>) {
    return with_result({learnware::create_spec(context, columns, view_of(rows), settings.spec), settings});
  } else {
    return with_result({learnware::create_spec(context, {columns, view_of(rows)}, settings.spec), settings});
  }
}

auto compare(const Spec& first, const Context& context, const Spec& second, const Given& given) {
  const auto found = jobs::compare(context, first, second, settings_from<jobs::CompareSettings>(given));
  return std::tuple(found.inner_product, found.mmd2);
}

auto train(const Context& context, const AnyTable& table, const Given& given) {
  const auto trained = jobs::train(context, table.input(), settings_from<jobs::TrainSettings>(given));
  return std::tuple(trained.file, trained.result(), trained.description());
}

jobs::Result audit(const Context& context, const std::string& path, const AnyTable& table,
                   const Given& given) {
  return jobs::audit(context, path, table.input(), settings_from<jobs::AuditSettings>(given)).result();
}

jobs::Result add(Market& market, const Context& context, const io::ModelFile& model, const Spec& spec,
                 const Given& given) {
  return market.add(context, spec, model, settings_from<jobs::AddSettings>(given));
}

/// Python holds the market for the length of the call.
std::shared_ptr<Market> borrowed(Market& market) { return {std::shared_ptr<void>(), &market}; }

jobs::Result search(Market& market, const Context& context, const Spec& user_spec, const std::string& bundle,
                    const Given& given) {
  if (!bundle.empty()) market.frozen();
  auto matching =
      jobs::search(context, borrowed(market), user_spec, settings_from<jobs::SearchSettings>(given));
  if (!bundle.empty()) matching.write_bundle(bundle);
  return matching.result();
}

/// For each row its outcome, its match, whether it is covered, and then the columns of its doubt.
auto predictions_of(const jobs::Reused& job) {
  const auto& matches = job.matching.found.matches;
  Names names;
  names.reserve(matches.size());
  for (const auto& match : matches) names.push_back(job.matching.name_of(match.learnware));
  Matrix rows(std::ssize(job.found.predictions), 3 + job.doubt.values.columns());
  for (Index i = 0; i < rows.rows(); ++i) {
    const learnware::Prediction& row = job.found.predictions[i];
    rows(i, 0) = row.label >= 0 ? static_cast<double>(row.label) : row.value;
    rows(i, 1) = static_cast<double>(std::ranges::find(matches, row.learnware, &learnware::Match::learnware) -
                                     matches.begin());
    rows(i, 2) = row.covered ? 1 : 0;
    for (Index j = 3; j < rows.columns(); ++j) rows(i, j) = job.doubt.values(i, j - 3);
  }
  return std::tuple(to_numpy(std::move(rows)), job.found.classes, std::move(names), job.doubt.columns,
                    job.result());
}

jobs::Reused reused(Market& market, const Context& context, const AnyTable& table, const AnyTable* labelled,
                    const Given& given) {
  return jobs::reuse_table(context, borrowed(market.frozen()), table.input(), optional_input(labelled).get(),
                           settings_from<jobs::ReuseSettings>(given));
}

auto reuse(Market& market, const Context& context, const AnyTable& table, const AnyTable* labelled,
           const Given& given) {
  return predictions_of(reused(market, context, table, labelled, given));
}

auto make_predictor(Market& market, const Context& context, const AnyTable& table, const AnyTable* labelled,
                    const Given& given) {
  const auto job = reused(market, context, table, labelled, given);
  return std::tuple(job.saved(), job.result());
}

auto apply_saved(const io::SavedPredictor& saved, const Context& context, const AnyTable& table,
                 const Given& given) {
  return predictions_of(
      jobs::apply_predictor(context, saved, table.input(), settings_from<jobs::ApplySettings>(given)));
}

}  // namespace

void bind_learnware(nb::module_& module) {
  nb::class_<Spec>(module, "Spec")
      .def_ro("columns", &Spec::columns)
      .def_ro("categories", &Spec::categories)
      .def_ro("units", &Spec::units)
      .def_ro("has_blanks", &Spec::has_blanks)
      .def_ro("spread", &Spec::spread)
      .def_ro("weights", &Spec::weights)
      .def_ro("scale", &Spec::scale)
      .def_ro("gamma", &Spec::gamma)
      .def_ro("rows", &Spec::rows)
      .def_static("create", create, WithoutGil())
      .def_static("create_in_place", create_in_place<double>, WithoutGil())
      .def_static("create_in_place", create_in_place<float>, WithoutGil())
      .def_static("load", io::load_spec)
      .def("save", io::save_spec)
      .def_static("from_bytes", [](const nb::bytes& bytes) { return io::spec_from_bytes(viewed(bytes)); })
      .def("to_bytes", [](const Spec& self) { return as_bytes(io::to_bytes(self)); })
      .def("points", [](const Spec& self) { return to_numpy(self.points); })
      .def("with_columns",
           [](const Spec& self, const Names& columns) {
             return self.columns.empty() && columns.empty() ? self : learnware::with_columns(self, columns);
           })
      .def("compare", compare, WithoutGil());
  nb::class_<io::ModelFile>(module, "ModelFile")
      .def_static("load", io::load_model, WithoutGil())
      .def_static(
          "from_bytes",
          [](const nb::bytes& bytes) { return io::model_file(std::string(viewed(bytes)), "the model"); })
      .def("to_bytes", [](const io::ModelFile& self) { return as_bytes(self.bytes); })
      .def("save", io::save_model, WithoutGil());
  nb::class_<Market>(module, "Market")
      .def(nb::init<std::string>())
      .def("__init__",
           [](Market* self, const nb::bytes& bytes) { new (self) Market(io::MarketBytes{viewed(bytes)}); })
      .def("to_bytes", [](Market& self) { return as_bytes(self.stored().bytes()); })
      .def("add", add, WithoutGil())
      .def("remove", &Market::remove, WithoutGil())
      .def("history", &Market::history, WithoutGil())
      .def(
          "log",
          [](Market& self, Index last) {
            return self.log(jobs::read_settings<jobs::LogSettings>({{{"last", std::to_string(last)}}}));
          },
          WithoutGil())
      .def("tokens", &Market::tokens, WithoutGil())
      .def(
          "add_token",
          [](Market& self, const std::string& name, const std::string& role) {
            return self.add_token(name, settings_from<jobs::TokenSettings>({{{"role", role}}}));
          },
          WithoutGil())
      .def("revoke_token", &Market::revoke_token, WithoutGil())
      .def(
          "back_up", [](Market& self, const std::string& path) { self.stored().back_up(path); }, WithoutGil())
      .def(
          "list",
          [](Market& self, const Given& given) {
            return self.list(settings_from<jobs::ListSettings>(given));
          },
          WithoutGil())
      .def(
          "check",
          [](Market& self, const Context& context) { return self.frozen().stored().check(context).problems; },
          WithoutGil())
      .def("search", search, WithoutGil())
      .def("predictor", make_predictor, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), WithoutGil())
      .def("reuse", reuse, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), WithoutGil());
  nb::class_<io::SavedPredictor>(module, "Predictor")
      .def_prop_ro("classes",
                   [](const io::SavedPredictor& self) { return self.predictor.possible_classes(); })
      .def_prop_ro("columns",
                   [](const io::SavedPredictor& self) {
                     return source_columns(self.predictor.columns, self.predictor.categories);
                   })
      .def_static("load", io::load_predictor, WithoutGil())
      .def("save", io::save_predictor, WithoutGil())
      .def_static("from_bytes",
                  [](const nb::bytes& bytes) { return io::predictor_from_bytes(viewed(bytes)); })
      .def("to_bytes", [](const io::SavedPredictor& self) { return as_bytes(io::to_bytes(self)); })
      .def("predict", apply_saved, WithoutGil());
  module.def("train", train, WithoutGil());
  module.def("audit", audit, WithoutGil());
}

}  // namespace hetra::python
