#include <nlohmann/json.hpp>

#include "frontends/python/support.hpp"
#include "jobs/regression/comparison.hpp"
#include "jobs/regression/fit_each.hpp"

namespace hetra::python {
namespace {

auto as_tables(const jobs::FittedEach& found) {
  const jobs::Result result = found.result();
  return std::tuple(as_table(found.model_columns(), result), as_table(found.coefficient_columns(), result),
                    found.text());
}

auto fit_each_in_table(const Context& context, const AnyTable& table, const AnyTable* second,
                       const Given& given) {
  return as_tables(jobs::fit_each(context, table.input(), optional_input(second).get(),
                                  settings_from<jobs::EachSettings>(given)));
}

/// read(first, count) gives an array of float64 or float32.
auto fit_each_block(const Context& context, const AnyTable& table, Names names, Index rows, bool is_on_device,
                    nb::handle read, const Given& given) {
  using Block = nb::ndarray<nb::ro, nb::ndim<2>>;
  Block last;
  Block before;
  const diffs::Responses responses{rows, std::ssize(names), is_on_device ? Location::Device : Location::Host,
                                   [&](Index first, Index count) {
                                     const nb::gil_scoped_acquire held;
                                     before = is_on_device ? last : Block();
                                     last = Block();
                                     last = nb::cast<Block>(read(first, count));
                                     if (last.dtype() == nb::dtype<float>())
                                       return diffs::ResponseBlock{view_of(Array<float>(last))};
                                     if (last.dtype() != nb::dtype<double>())
                                       throw InvalidArgument("the responses must be numbers");
                                     return diffs::ResponseBlock{view_of(Array<double>(last))};
                                   }};
  return as_tables(jobs::fit_each(context, table.input(), std::move(names), responses,
                                  settings_from<jobs::EachSettings>(given)));
}

std::vector<Index> select_responses(const Names& columns, const Given& given) {
  const auto settings = settings_from<jobs::EachSettings>(given);
  io::Frame header;
  header.columns.reserve(columns.size());
  for (const std::string& name : columns) header.columns.push_back({name, MatrixView{nullptr, 0, 1, 1, 1}});
  return io::select_responses(io::TableReader(header), settings.responses, settings.model.columns);
}

std::string compare_models(const Context& context, const io::RegressionModel& one,
                           const io::RegressionModel& other, const AnyTable* table, const Given& given) {
  return jobs::json_text(jobs::ModelComparison(context, one, other, optional_input(table).get(),
                                               settings_from<jobs::ComparisonSettings>(given))
                             .json());
}

}  // namespace

void bind_batches(nb::module_& module) {
  module.def("fit_each_in_table", fit_each_in_table, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
             WithoutGil());
  module.def("fit_each_block", fit_each_block, WithoutGil());
  module.def("select_responses", select_responses, WithGil());
  module.def("compare", compare_models, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
             WithoutGil());
}

}  // namespace hetra::python
