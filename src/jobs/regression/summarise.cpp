#include "jobs/regression/summarise.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>

#include "hetra/io/parts.hpp"
#include "hetra/spelling.hpp"
#include "jobs/outputs.hpp"
#include "jobs/text.hpp"
#include "support/given_subgroups.hpp"
#include "support/names.hpp"

namespace hetra::jobs {
namespace {

void require_sums(const io::RegressionData& part, diffs::Plan plan) {
  const bool pools_terms = part.has_pooled_products && !part.summaries.terms().global.empty();
  plan.source = pools_terms ? diffs::Plan::Source::PooledSums : diffs::Plan::Source::Sums;
  if (!part.design.bases.empty()) plan.data_dependent_term = part.design.bases.begin()->first;
  plan.validate();
}

/// Two parts with one domain's very sums are one part given twice.
class Repeats {
 public:
  void require_new(const io::RegressionData& part, const std::string& path) {
    const diffs::Summaries& summaries = part.summaries;
    if (summaries.domains() == 0) throw DataError(path + " has no domains");
    const auto sums = summaries.sums_of(0, summaries.mean_centring());
    const auto [entry, is_new] = seen_.try_emplace({sums.name, summaries.total_rows(), sums.all.gram}, path);
    if (!is_new)
      throw DataError(
          fmt::format("{} has the same sums as {}, so its rows would count twice", path, entry->second));
  }

 private:
  std::map<std::tuple<std::string, Index, std::vector<double>>, std::string> seen_;
};

}  // namespace

void SummariseSettings::declare(Options& options) {
  model.declare(options);
  options.add("min-rows", least_rows, "The fewest rows behind any sum; smaller domains are left out");
}

void SummariseSettings::validate() const {
  model.validate();
  if (least_rows < 1) throw InvalidArgument(spelt("min-rows") + " must be at least 1");
}

bool has_parts(const Input& input) { return std::ranges::any_of(input.paths, io::is_part); }

namespace {

/// On one rank.
io::RegressionData pooled_parts(const Context& context, const Input& input, const ModelSettings& settings,
                                diffs::Plan plan) {
  const io::RegressionColumns& given = settings.columns;
  plan.source = diffs::Plan::Source::Sums;
  plan.validate();
  std::unique_ptr<io::RegressionData> pooled;
  Repeats repeats;
  const auto take = [&](io::RegressionData part, const std::string& source) {
    require_sums(part, plan);
    repeats.require_new(part, source);
    if (pooled) return io::pool(context, *pooled, std::move(part), source);
    pooled = std::make_unique<io::RegressionData>(std::move(part));
  };
  Input tables{{}, input.frame};
  for (const std::string& path : input.paths) {
    context.pulse("reading");
    io::is_part(path) ? take(io::load_part(path), path) : tables.paths.push_back(path);
  }
  ModelSettings reading = settings;
  reading.columns.keeps_references = true;
  if (pooled) {
    if (settings.has_columns()) io::require_same_model(given, pooled->design);
    if (!given.weights.empty() && folded(given.weights) != folded(pooled->design.weights))
      throw InvalidArgument(
          fmt::format("the summaries were not made with {}", spelt("weights", given.weights)));
    if (!given.subgroup.empty() && pooled->subgroups.empty())
      throw InvalidArgument(fmt::format("the summaries were made without {}", spelt("subgroups")));
    reading.columns = io::columns_for(pooled->design);
    reading.columns.subgroup = given.subgroup;
  }
  if (!pooled || !tables.paths.empty())
    take(reading.read(context, tables), tables.paths.empty() ? "the table" : tables.paths[0]);
  io::require_one_spelling(*pooled, settings.tables);
  return std::move(*pooled);
}

}  // namespace

// Files of sums are small, so every rank reads them all.
io::RegressionData parts_to_fit(const Context& context, const Input& input, const FitSettings& settings) {
  Communicator& ranks = context.ranks();
  return ranks.together([&] {
    std::optional<Context> own;
    const Context& alone =
        ranks.size() == 1 ? context
                          : own.emplace(ContextOptions{.device = Device::Cpu, .threads = context.threads()});
    io::RegressionData data = pooled_parts(alone, input, settings.model, settings.plan());
    io::prepare_fit(alone, data);
    GivenSubgroups given;
    for (std::size_t i = 0; i < data.subgroups.size(); ++i)
      given.emplace(data.summaries.names()[i], data.subgroups[i]);
    data.summaries.keep_own_share(context);
    for (std::size_t i = 0; i < data.summaries.names().size() && !given.empty(); ++i)
      data.subgroups[i] = given.at(data.summaries.names()[i]);
    data.subgroups.resize(given.empty() ? 0 : data.summaries.domains());
    return data;
  });
}

Result summarise(const Context& context, const Input& input, const SummariseSettings& settings,
                 const std::string& path) {
  require_safe_output("the summaries", path, input.paths);
  io::RegressionData part = pooled_parts(context, input, settings.model, settings.model.plan());
  if (!part.design.weights.empty() && !part.unweighted && !std::ranges::all_of(input.paths, io::is_part))
    throw InvalidArgument(
        "a table with weights must be summarised on its own, before it joins other summaries");
  const io::Withheld withheld = io::withhold_small_domains(part, settings.least_rows);
  Notes notes = part.notes;
  if (part.dropped_rows > 0) {
    notes.push_back({NoteKind::DroppedRows,
                     fmt::format("dropped {} with missing values in {}", counted(part.dropped_rows, "row"),
                                 first_few(part.incomplete_columns, 5))});
  }
  if (withheld.domains > 0) {
    notes.push_back(
        {NoteKind::SmallDomains,
         fmt::format("left out {} of under {} rows{}, whose sums would reveal them; {} sets that number",
                     counted(withheld.domains, withheld.are_cells ? "cell" : "domain"), settings.least_rows,
                     part.dominated.empty() ? "" : " or with one row of nearly all the weight",
                     spelt("min-rows"))});
  }
  const std::vector pooled(withheld.pooled_terms.begin(), withheld.pooled_terms.end());
  if (!pooled.empty()) {
    notes.push_back(
        {NoteKind::RareLevels,
         fmt::format(
             "the products of {} are pooled over the domains, since some domain's own would give rows away",
             first_few(pooled, 5))});
  }
  io::save_part(part, path);
  Json object{{"domains", part.summaries.domains()},
              {"are_cells", withheld.are_cells},
              {"rows", part.summaries.total_rows()},
              {"dropped_rows", part.dropped_rows},
              {"withheld_domains", withheld.domains},
              {"withheld_rows", withheld.rows},
              {"exposed_domains", 0},
              {"pooled_terms", pooled}};
  add_notes(object, notes);
  return {object, notes};
}

}  // namespace hetra::jobs
