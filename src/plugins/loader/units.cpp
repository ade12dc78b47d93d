#include "hetra/io/units.hpp"

#include <fmt/core.h>

#include <cmath>

#include "plugins/loading.hpp"
#include "plugins/units.hpp"

namespace hetra::io {
namespace {

using learnware::Spec;
using learnware::Units;

modules::Convert* udunits() {
  static auto* const convert =
      modules::open_module<modules::Convert>("converters/units.so", "UDUNITS-2, which converts units");
  return convert;
}

/// The unit that is given for a column; null if there is none.
const std::string* unit_of(const std::string& column, const Units& units) {
  std::vector<std::string> names;
  names.reserve(units.size());
  for (const auto& entry : units) names.push_back(entry.first);
  const Index place = match_columns({&column, 1}, names)[0];
  return place < 0 ? nullptr : &units.at(names[place]);
}

class ConvertingModel final : public learnware::Model {
 public:
  ConvertingModel(std::shared_ptr<const Model> model, std::vector<Conversion> inputs, Conversion output)
      : model_(std::move(model)), inputs_(std::move(inputs)), output_(output) {}

  [[nodiscard]] learnware::Answers predict(const Context& context, MatrixView rows) const override {
    if (rows.columns != std::ssize(inputs_))
      throw InvalidArgument("the rows need a value for each of the model's inputs");
    Matrix own = to_host(context, rows);
    for (Index i = 0; i < own.rows(); ++i) {
      for (Index j = 0; j < own.columns(); ++j)
        own(i, j) = (own(i, j) - inputs_[j].offset) / inputs_[j].factor;
    }
    learnware::Answers answers = model_->predict(context, own);
    if (!answers.classes.empty()) return answers;
    for (double& value : answers.values) value = output_.factor * value + output_.offset;
    return answers;
  }

  [[nodiscard]] learnware::Tolerance tolerance(const Context& context, Index input) const override {
    return model_->tolerance(context, input);
  }

 private:
  std::shared_ptr<const Model> model_;
  std::vector<Conversion> inputs_;
  Conversion output_;
};

}  // namespace

bool has_units() try { return udunits() != nullptr; } catch (const DataError&) {
  return false;
}

void require_unit(const std::string& unit) {
  if (has_units()) udunits()(unit, unit);
}

Conversion conversion(const std::string& from, const std::string& to) {
  if (from == to) return {};
  const auto [factor, offset] = udunits()(from, to);
  return {factor, offset};
}

std::vector<Conversion> conversions(const Spec& spec, const Units& units) {
  std::vector<Conversion> found(spec.columns.size());
  for (const auto& [column, own] : spec.units) {
    const Index place = match_columns({&column, 1}, spec.columns)[0];
    const std::string* wanted = unit_of(column, units);
    if (place < 0 || wanted == nullptr) continue;
    try {
      found[place] = conversion(own, *wanted);
    } catch (const Error& error) {
      throw DataError(fmt::format("the column '{}': {}", column, error.what()));
    }
  }
  return found;
}

Spec in_units(Spec spec, const Units& units) {
  const auto found = conversions(spec, units);
  for (Index j = 0; j < std::ssize(found); ++j) {
    const auto [factor, offset] = found[j];
    for (Index i = 0; i < spec.points.rows(); ++i) spec.points(i, j) = factor * spec.points(i, j) + offset;
    for (auto* spreads : {&spec.scale, &spec.deviation, &spec.spread}) {
      if (!spreads->empty()) (*spreads)[j] *= std::abs(factor);
    }
  }
  for (auto& [column, own] : spec.units) {
    if (const std::string* wanted = unit_of(column, units)) own = *wanted;
  }
  return spec;
}

std::shared_ptr<const learnware::Model> in_units(std::shared_ptr<const learnware::Model> model,
                                                 const Spec& spec, const Units& units, Conversion output) {
  return std::make_shared<ConvertingModel>(std::move(model), conversions(spec, units), output);
}

}  // namespace hetra::io
