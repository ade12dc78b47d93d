#include "jobs/regression/fit_each.hpp"

#include "hetra/spelling.hpp"

namespace hetra::jobs {
namespace {

io::EachOptions each_options(const EachSettings& settings) {
  return {settings.model.columns, settings.method.mixture_options(1), settings.adjustment};
}

io::TableReader opened(const Context& context, const Input& table, const EachSettings& settings) {
  io::TableOptions reading = settings.model.tables;
  reading.keeps_stream = true;
  return context.ranks().together([&] {
    if (context.ranks().size() > 1 && std::ranges::count(table.paths, "-") > 0)
      throw InvalidArgument("every rank reads the table, so it cannot be standard input");
    return table.open(context, reading);
  });
}

/// Where all of several responses fail alike, the fault is the design's.
FittedEach checked(io::EachFit found, const EachSettings& settings) {
  const auto& models = found.fits.models;
  const auto fails_alike = [&](const diffs::ResponseFit& own) {
    return std::isnan(own.log_likelihood) && own.reason == models[0].reason &&
           !own.reason.starts_with("the response");
  };
  if (models.size() > 1 && std::ranges::all_of(models, fails_alike)) throw DataError(models[0].reason);
  return {std::move(found), settings.model.columns.formula, settings.model.columns.distribution(),
          settings.adjustment};
}

}  // namespace

void EachSettings::declare(Options& options) {
  options
      .add("formula", model.columns.formula,
           "As for a single fit. Its y stands for each response, as in 'log(y + 1) ~ x + (1 | subject)'")
      .is_required = true;
  options.add_columns("responses", responses,
                      "The columns to fit, such as 'gene*'; in a table of their own, by default all");
  options.add("adjust", adjustment,
              {{"fdr", diffs::Adjustment::FalseDiscovery},
               {"holm", diffs::Adjustment::Holm},
               {"none", diffs::Adjustment::None}},
              "How each term's p values are adjusted across the responses; fdr is Benjamini and Hochberg's");
  options.add("domain", model.columns.domain,
              "Beside a formula without a bar, the column that says whose noise is correlated");
  model.declare_beside_formula(options);
  method.declare_likelihood(options);
}

void EachSettings::validate() const { FitSettings{model, method}.validate(); }

FittedEach fit_each(const Context& context, const Input& table, const Input* second,
                    const EachSettings& settings) {
  io::TableReader reader = opened(context, table, settings);
  const auto other =
      second != nullptr ? std::make_unique<io::TableReader>(opened(context, *second, settings)) : nullptr;
  return checked(table.naming_shortage("the fits", "take the responses in parts",
                                       [&] {
                                         return io::fit_each(context, reader, other.get(), settings.responses,
                                                             each_options(settings));
                                       }),
                 settings);
}

FittedEach fit_each(const Context& context, const Input& table, std::vector<std::string> names,
                    const diffs::Responses& responses, const EachSettings& settings) {
  if (!settings.responses.empty())
    throw InvalidArgument("all columns of a matrix are fitted, so " + spelt("responses") +
                          " cannot choose some");
  if (names.empty()) {
    for (Index k = 0; k < responses.count; ++k) names.push_back(std::to_string(k));
  }
  io::TableReader reader = opened(context, table, settings);
  return checked(
      table.naming_shortage(
          "the fits", "take the responses in parts",
          [&] { return io::fit_each(context, reader, std::move(names), responses, each_options(settings)); }),
      settings);
}

}  // namespace hetra::jobs
