#include <nanobind/stl/map.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "hetra/io/spec_file.hpp"
#include "jobs/reuse.hpp"
#include "jobs/spec.hpp"
#include "python/support.hpp"

namespace hetra::python {
namespace {

using jobs::json_text;
using jobs::Matching;
using jobs::OptionText;
using learnware::Spec;

auto described_spec(const learnware::SpecResult& result, const learnware::SpecOptions& options,
                    jobs::Notes notes) {
  jobs::note_spec(result, options, notes);
  return std::tuple(result.spec, json_text(jobs::spec_json(result, options)), std::move(notes));
}

auto create(const Context& context, const AnyTable& table, Names columns, Names excluded,
            const Names& categorical, const std::string& text) {
  const auto options = jobs::spec_options(OptionText(text.c_str()));
  io::TableReader reader = table.open();
  const auto places = io::ColumnChoice{std::move(columns), std::move(excluded), {}}.places(reader);
  auto features = io::read_features(
      reader, places, {.categorical = reader.select(categorical), .least_level_rows = options.min_support});
  return described_spec(learnware::create_spec(context, features.table, options), options,
                        std::move(features.notes));
}

template <class T>
auto create_in_place(const Context& context, const Array<T>& rows, Names columns, const std::string& text) {
  if (columns.empty()) {
    for (std::size_t j = 0; j < rows.shape(1); ++j) columns.push_back(std::to_string(j));
  }
  const auto options = jobs::spec_options(OptionText(text.c_str()));
  if constexpr (std::is_same_v<T, float>) {
    return described_spec(learnware::create_spec(context, columns, view_of(rows), options), options, {});
  } else {
    return described_spec(learnware::create_spec(context, {columns, view_of(rows)}, options), options, {});
  }
}

auto compare(const Spec& first, const Context& context, const Spec& second, bool blends) {
  const auto found = learnware::compare(context, first, second,
                                        blends ? learnware::Kernels::Blend : learnware::Kernels::MustAgree);
  return std::tuple(found.inner_product, found.mmd2);
}

void add(const Context& context, const std::string& path, std::string name, const io::ModelFile& model,
         Spec spec, Names tags, std::string description, bool replace) {
  io::MarketWriter market(path);
  market.add(context, {std::move(name), std::move(description), std::move(tags), std::move(spec)}, model,
             replace);
  market.commit();
}

void remove(const std::string& path, const std::string& name) {
  io::MarketWriter market(path);
  market.remove(name);
  market.commit();
}

std::string listings(const std::string& path, Names tags, Names names) {
  return json_text(jobs::listings_json(io::MarketReader(path).listings({std::move(tags), std::move(names)})));
}

void open_market(Matching* self, std::string path, Names tags, Names names, const std::string& options,
                 std::map<std::string, double> component_weights) {
  jobs::MatchingSettings settings{.market = std::move(path), .filter = {std::move(tags), std::move(names)}};
  settings.subspace.component_weights = std::move(component_weights);
  settings.read(OptionText(options.c_str()));
  const nb::gil_scoped_release released;
  new (self) Matching(std::move(settings));
}

auto search(Matching& matching, const Context& context, const Spec& need, const std::string& bundle,
            bool force) {
  matching.search(context, need);
  if (!bundle.empty()) matching.write_bundle(bundle, force);
  return std::tuple(json_text(matching.json(force)), matching.notes);
}

auto reuse(Matching& matching, const Context& context, const AnyTable& table, Names columns, Names excluded,
           const AnyTable* labelled, std::string target, const std::string& options) {
  jobs::ReuseSettings settings{{std::move(columns), std::move(excluded), {}}, std::move(target)};
  OptionText text(options.c_str());
  settings.read(text);
  text.finish();
  io::TableReader reader = table.open();
  const auto known = labelled != nullptr ? std::make_unique<io::TableReader>(labelled->open()) : nullptr;
  const auto result = jobs::reuse_table(context, matching, reader, known.get(), settings);
  const auto& matches = matching.found.matches;
  Names names;
  names.reserve(matches.size());
  for (const auto& match : matches) names.push_back(matching.learnwares[match.learnware].name);
  Matrix rows(0, 3);
  for (const auto& row : result.predictions) {
    const auto match =
        std::ranges::find(matches, row.learnware, &learnware::Match::learnware) - matches.begin();
    rows.append_row(std::array{row.label >= 0 ? static_cast<double>(row.label) : row.value,
                               static_cast<double>(match), row.covered ? 1.0 : 0.0});
  }
  return std::tuple(to_numpy(std::move(rows)), result.classes, std::move(names),
                    json_text(jobs::reuse_json(matching, result)), matching.notes);
}

}  // namespace

void bind_learnware(nb::module_& module) {
  nb::class_<Spec>(module, "Spec")
      .def_ro("columns", &Spec::columns)
      .def_ro("weights", &Spec::weights)
      .def_ro("scale", &Spec::scale)
      .def_ro("gamma", &Spec::gamma)
      .def_ro("rows", &Spec::rows)
      .def_static("create", create, WithoutGil())
      .def_static("create_in_place", create_in_place<double>, WithoutGil())
      .def_static("create_in_place", create_in_place<float>, WithoutGil())
      .def_static("load", io::load_spec)
      .def("save", io::save_spec)
      .def("points", [](const Spec& self) { return to_numpy(self.points); })
      .def("with_columns",
           [](const Spec& self, const Names& columns) {
             return self.columns.empty() && columns.empty() ? self : learnware::with_columns(self, columns);
           })
      .def("compare", compare, WithoutGil());
  nb::class_<io::ModelFile>(module, "ModelFile")
      .def_static("load", io::load_model, WithoutGil())
      .def_static("from_bytes", [](const nb::bytes& content) {
        return io::model_file(std::string(content.c_str(), content.size()), "the model");
      });
  nb::class_<Matching>(module, "Matching")
      .def("__init__", open_market)
      .def("search", search, WithoutGil())
      .def("reuse", reuse, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
           WithoutGil());
  module.def("add", add, WithoutGil());
  module.def("remove", remove, WithoutGil());
  module.def("listings", listings, WithoutGil());
  module.def(
      "check",
      [](const Context& context, const std::string& path) {
        return io::MarketReader(path).check(context).problems;
      },
      WithoutGil());
}

}  // namespace hetra::python
