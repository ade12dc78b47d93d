#include "storage/market/fits.hpp"

#include <optional>

#include "hetra/io/output_file.hpp"
#include "storage/market/schema.hpp"
#include "storage/spec_formats.hpp"
#include "support/hash.hpp"

namespace hetra::io {
namespace {

using learnware::Subspace;

std::string settings_key(const learnware::SubspaceOptions& options) {
  return fmt::format("subspace, hetra {}: {} {} {} {} {} {} {} {} {} {}", version(), options.dimension,
                     options.sweeps, options.step_size, options.consensus_weight, options.manifold_weight,
                     options.neighbours, static_cast<int>(options.scaling), options.seed,
                     dump(options.component_weights), options.weight_penalty.value_or(0));
}

/// One that cannot be read is learnt again.
std::optional<Subspace> from_json(const std::string& text) try {
  return read_subspace(parse_json(text));
} catch (const std::exception&) {
  return std::nullopt;
}

void keep(Database& database, const KeptFit& kept) {
  database.query("INSERT OR REPLACE INTO fits VALUES (?, ?, ?)", {kept.content, kept.settings, kept.fit});
  database.execute("DELETE FROM fits WHERE rowid <= (SELECT max(rowid) FROM fits) - 16");
}

}  // namespace

void try_to_keep(const std::string& market, std::span<const KeptFit> fits) noexcept try {
  if (fits.empty()) return;
  require_writable(market);
  Database database(market, false);
  database.execute("PRAGMA busy_timeout = 200; BEGIN IMMEDIATE");
  for (const KeptFit& fit : fits) keep(database, fit);
  database.execute("COMMIT");
} catch (const std::exception&) {
  return;  // they will be learnt again
}

Json subspace_json(const Subspace& subspace) {
  return {{"columns", subspace.columns},
          {"component_of", subspace.component_of},
          {"scale", subspace.scale},
          {"basis", rows_to_json(subspace.basis)},
          {"first_objective", subspace.first_objective},
          {"last_objective", subspace.last_objective},
          {"step_size", subspace.step_size},
          {"component_weights", subspace.component_weights},
          {"converged", subspace.report.convergence.converged},
          {"stop_reason", subspace.report.convergence.reason}};
}

Subspace read_subspace(const Json& json) {
  Subspace subspace{.basis = rows_from_json(json.at("basis")),
                    .report = {"none", "it was kept in the market"}};
  json.at("columns").get_to(subspace.columns);
  json.at("component_of").get_to(subspace.component_of);
  json.at("scale").get_to(subspace.scale);
  json.at("first_objective").get_to(subspace.first_objective);
  json.at("last_objective").get_to(subspace.last_objective);
  json.at("step_size").get_to(subspace.step_size);
  json.at("component_weights").get_to(subspace.component_weights);
  subspace.report.convergence = {
      json.value("converged", false),
      json.value("stop_reason", "the market does not record whether its subspace converged")};
  return subspace;
}

std::string content_key(std::span<const learnware::Learnware> learnwares) {
  std::uint64_t digest = 0;
  for (const auto& learnware : learnwares) digest += stable_hash(pack_spec(learnware.spec));
  return fmt::format("{} {:x}", learnwares.size(), digest);
}

Subspace cached_subspace(const Context& context, Database& database,
                         std::span<const learnware::Learnware> learnwares,
                         const learnware::SubspaceOptions& options, std::vector<KeptFit>& learnt) {
  const std::string content = content_key(learnwares);
  const std::string settings = settings_key(options);
  const auto rows =
      database.query("SELECT fit FROM fits WHERE content = ? AND settings = ?", {content, settings});
  if (auto kept = rows.empty() ? std::nullopt : from_json(rows[0][0])) return std::move(*kept);
  Subspace subspace = learn_subspace(context, learnwares, options);
  learnt.push_back({content, settings, dump(subspace_json(subspace))});
  if (!database.is_file()) keep(database, learnt.back());
  return subspace;
}

}  // namespace hetra::io
