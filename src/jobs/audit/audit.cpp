#include "jobs/audit/audit.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <set>

#include "hetra/io/file_kind.hpp"
#include "hetra/io/market_file.hpp"
#include "hetra/io/parts.hpp"
#include "hetra/io/spec_file.hpp"
#include "hetra/kernel.hpp"
#include "hetra/spelling.hpp"
#include "jobs/audit/audited_table.hpp"
#include "jobs/audit/membership_scores.hpp"
#include "jobs/audit/readable_rows.hpp"
#include "jobs/text.hpp"
#include "support/identifiers.hpp"
#include "support/thin_sums.hpp"

namespace hetra::jobs {
namespace {

// Training aims below 0.6, and among twenty rows a score is off by 0.05 and more.
constexpr double kTellingScore = 0.7;

class Auditor {
 public:
  Auditor(const Context& context, const Input& table, const AuditSettings& settings)
      : context_(context), settings_(settings), table_(context, table, settings.tables) {
    if (!settings.person.empty()) people_ = table_.texts(settings.person);
    if (!settings.others.empty()) others_.emplace(context, Input{{settings.others}}, settings.tables);
  }

  Audited of(const std::string& path) && {
    // In the order of the kinds.
    constexpr std::array kKinds{"model", "specification", "summaries", "diffs-model", "predictor", "market"};
    const io::FileKind kind = io::kind_of_file(path);
    found_.kind = kKinds.at(static_cast<std::size_t>(kind));
    switch (kind) {
      case io::FileKind::Model:
        lone_model(io::load_model(path));
        break;
      case io::FileKind::Specification:
        lone_spec(io::load_spec(path));
        break;
      case io::FileKind::Summaries:
        sums(io::load_part(path));
        break;
      case io::FileKind::Regression:
        regression(io::load_regression(path));
        break;
      case io::FileKind::Predictor:
        predictor(io::load_predictor(path));
        break;
      case io::FileKind::Market:
        market(io::MarketReader(path));
        break;
    }
    if (!has_compared_) throw DataError(fmt::format("{} has none of the columns of {}", table_.name(), path));
    report_levels();
    found_.rows_held += std::ssize(held_);
    return std::move(found_);
  }

 private:
  void lone_model(const io::ModelFile& file) {
    std::string target = settings_.target;
    // Only some formats name their inputs.
    const bool is_own = file.format.starts_with("hetra-");
    const Table usual = is_own ? Table() : table_.all_but(std::span(&target, target.empty() ? 0 : 1));
    const auto contents = io::contents_of(file, usual.columns, usual.categories);
    has_compared_ = !is_own;
    model(contents, "it");
    if (target.empty()) target = contents.target;
    measure([&] {
      if (target.empty())
        throw DataError("the model does not name its target; give it with " + spelt("target"));
      const auto open = io::open_model(file, usual.columns, usual.categories);
      const Matrix any(1, std::ssize(open.inputs));
      const auto task = open.model->predict(context_, any).classes.empty() ? io::Task::Regression
                                                                           : io::Task::Classification;
      const auto members = table_.rows_with(open.inputs, target, task);
      const auto others =
          others_ ? std::optional(others_->rows_with(open.inputs, target, task)) : std::nullopt;
      return model_membership(context_, *open.model, members, others ? &*others : nullptr);
    });
  }

  void model(const io::ModelContents& contents, const std::string& holder) {
    note_columns(contents.inputs, kLeastLevelRows);
    if (contents.rows.rows() > 0) return hold({contents.inputs, contents.rows}, holder, "as support vectors");
    if (contents.rows_held == 0) return;
    found_.rows_held += contents.rows_held;
    found_.findings.push_back(
        fmt::format("{} is made of {}; its format does not let them be compared with the table's", holder,
                    counted(contents.rows_held, "training row")));
  }

  void lone_spec(const learnware::Spec& own) {
    spec(own, "it");
    // Under (epsilon, delta) no test has a higher AUC than this.
    if (own.guarantee && !others_) {
      const double odds = std::exp(own.guarantee->epsilon);
      found_.notes.push_back(
          {NoteKind::Guarded,
           fmt::format("it states differential privacy with epsilon {}, which bounds any membership score by "
                       "{:.2f}; {} measures one",
                       own.guarantee->epsilon, 1 / (1 + 1 / odds) + own.guarantee->delta, spelt("others"))});
      return;
    }
    measure([&] {
      const auto others = others_ ? std::optional(all_columns(*others_, own)) : std::nullopt;
      return MembershipScore{
          spec_membership(context_, own, all_columns(table_, own), others ? &*others : nullptr)};
    });
  }

  static Table all_columns(AuditedTable& table, const learnware::Spec& own) {
    Table rows = table.rows_in(own.columns);
    if (rows.columns != own.columns)
      throw DataError(table.name() + " lacks some of the specification's columns");
    return rows;
  }

  void spec(const learnware::Spec& own, const std::string& holder) {
    // Its levels are public, and a point that meets a row does so by chance.
    if (own.guarantee) return note_columns(own.columns, 0);
    note_columns(own.columns, kLeastLevelRows);
    hold({own.columns, own.points}, holder, "as points");
    if (people_.empty()) return;
    const Table rows = table_.rows_in(own.columns);
    if (rows.columns != own.columns) return;
    const Matrix kernel = kernel_matrix(context_, in_scales_of(own, rows),
                                        in_scales_of(own, {own.columns, own.points}), own.gamma);
    std::vector<std::map<std::string, std::vector<Index>>> cells(own.points.rows());
    for (Index i = 0; i < kernel.rows(); ++i)
      cells[std::ranges::max_element(kernel.row(i)) - kernel.row(i).begin()][people_[i]].push_back(i);
    Index lone = 0;
    Index few = 0;
    for (std::size_t p = 0; p < cells.size(); ++p) {
      few += static_cast<Index>(!cells[p].empty() && std::ssize(cells[p]) < kLeastRowsInSum);
      if (cells[p].size() != 1 ||
          (!own.support.empty() && 2 * std::ssize(cells[p].begin()->second) < own.support[p]))
        continue;
      ++lone;
      held_.insert(cells[p].begin()->second.front());
    }
    if (few > 0) {
      found_.findings.push_back(fmt::format("{} has {} for under {} people each, and {} for one person alone",
                                            holder, counted(few, "point"), kLeastRowsInSum, lone));
    }
  }

  void sums(const io::RegressionData& part) {
    note_design(part.design);
    hold(rows_in_sums(part), "it", "in sums that rest on one row");
    note_domains(part.design, part.summaries.names());
  }

  void regression(const io::RegressionModel& stored) {
    note_design(stored.design);
    hold(rows_in_regression(stored), "it", "in its series or in the sums of a domain of one row");
    // One column's value may be any row's.
    if (const Table origin = origin_of(stored); origin.columns.size() > 1)
      hold(origin, "it", fmt::format("as its origin, in the columns {}", first_few(origin.columns, 5)));
    note_domains(stored.design, stored.model.domains);
  }

  void predictor(const io::SavedPredictor& saved) {
    // The file has the learnwares' names for the columns that were renamed.
    Table rows = rows_in_predictor(saved.predictor);
    const auto category = match_categories(rows.columns, rows.categories);
    for (std::size_t j = 0; j < rows.columns.size(); ++j) {
      const std::string source = category[j] < 0 ? rows.columns[j] : rows.categories[category[j]];
      for (const auto& [mine, theirs] : saved.reading.renames) {
        if (theirs == source && table_.source_of(mine) >= 0) rows.columns[j].replace(0, source.size(), mine);
      }
    }
    rows.categories.clear();
    hold(rows, "it", "as the centres of its correction");
    // Its other levels are the learnwares'.
    const auto own = match_categories(saved.predictor.columns, saved.reading.own_columns);
    for (std::size_t j = 0; j < own.size(); ++j)
      note_columns({&saved.predictor.columns[j], 1}, own[j] >= 0 ? kLeastLevelRows : 0);
    note_numbered_ids(saved.reading.own_columns);
    market(io::MarketReader(io::MarketBytes{saved.bundle}), false);
  }

  /// The learnwares in a predictor are others', so only the rows that they hold can be this table's.
  void market(const io::MarketReader& reader, bool may_be_own = true) {
    const auto is_comparable = [&](const learnware::Spec& own) {
      return std::ranges::all_of(own.columns,
                                 [&](const std::string& column) { return table_.source_of(column) >= 0; });
    };
    const io::Catalogue catalogue = reader.catalogue();
    for (const io::Entry& latest : catalogue.entries) {
      const std::string& name = latest.listing.name;
      const auto examine = [&](const io::Entry& entry, const std::string& label) {
        const learnware::Spec& own = entry.listing.spec;
        if (!is_comparable(own)) return;
        has_compared_ = true;
        if (may_be_own) spec(own, fmt::format("the specification of '{}'", label));
        const auto contents =
            io::contents_of(entry.model, own.columns, own.categories, entry.details.options);
        const std::string holder = fmt::format("the model of '{}'", label);
        if (may_be_own) model(contents, holder);
        if (!may_be_own) hold({contents.inputs, contents.rows}, holder, "as support vectors");
      };
      if (is_comparable(latest.listing.spec)) examine(reader.entry(name), name);
      for (const io::Entry& earlier : reader.earlier_entries(name))
        examine(earlier, fmt::format("{}@{}", name, earlier.details.version.number));
    }
    for (const learnware::Spec& donor : catalogue.donors) {
      has_compared_ = has_compared_ || is_comparable(donor);
      if (may_be_own && is_comparable(donor)) spec(donor, "a donor's specification");
    }
  }

  void hold(const Table& rows, const std::string& holder, const std::string& where) {
    const auto matched = table_.find(rows);
    if (matched.empty()) return;
    held_.insert(matched.begin(), matched.end());
    std::set<std::string> people;
    for (const Index row : people_.empty() ? std::vector<Index>() : matched) people.insert(people_[row]);
    found_.findings.push_back(
        fmt::format("{} holds {} of the table{} {}", holder, counted(std::ssize(matched), "row"),
                    people.empty() ? "" : fmt::format(", from {} of its people,", people.size()), where));
  }

  template <class Measure>
  void measure(const Measure& score_of) try {
    const auto [auc, among] = score_of();
    found_.membership = std::max(auc, 0.5);
    if (auc <= kTellingScore) return;
    found_.findings.push_back(fmt::format("it tells who was in the table{}, with an AUC of {}{:.2f}",
                                          among.empty() ? "" : fmt::format(" among the class '{}'", among),
                                          others_ ? "" : "about ", auc));
  } catch (const DataError& error) {
    found_.notes.push_back({NoteKind::AssumedInputs, fmt::format("no membership score: {}", error.what())});
  }

  /// Levels are kept for `report_levels`, unless `least_rows` is 0.
  void note_columns(std::span<const std::string> columns, Index least_rows) {
    std::vector<std::string> numbers;
    for (const std::string& column : columns) {
      const Index source = table_.source_of(column);
      has_compared_ = has_compared_ || source >= 0;
      if (source < 0 || least_rows == 0) continue;
      const std::string& name = table_.header()[source];
      if (match_columns({&column, 1}, {&name, 1})[0] >= 0) {
        numbers.push_back(name);
      } else {
        levels_[name][column.substr(name.size() + 1)] = least_rows;
      }
    }
    note_numbered_ids(numbers);
  }

  void note_numbered_ids(std::span<const std::string> columns) {
    std::vector<std::string> unseen;
    for (const std::string& column : columns) {
      if (match_columns({&column, 1}, table_.header())[0] >= 0 && judged_.insert(column).second)
        unseen.push_back(column);
    }
    for (const std::string& column : table_.numbered_ids(unseen))
      found_.findings.push_back(
          fmt::format("it was made with the column '{}', which looks like an id", column));
  }

  void note_design(const io::Design& design) {
    has_compared_ = table_.source_of(design.formula.empty() ? design.domain : design.groups.at(0)) >= 0;
    for (const io::Design::Variable& variable : design.variables) {
      has_compared_ = has_compared_ || table_.source_of(variable.column) >= 0;
      for (const std::string& level : variable.levels)
        note_columns(std::array{variable.column + "=" + level}, kLeastRowsInSum);
    }
  }

  /// Domains' names are meant to be there, unless the domains are the people.
  void note_domains(const io::Design& design, std::span<const std::string> domains) {
    const std::string& column = design.formula.empty() ? design.domain : design.groups.at(0);
    if (settings_.person.empty() || folded(column) != folded(settings_.person)) return;
    for (const std::string& domain : domains) levels_[column][domain] = 1;
  }

  void report_levels() {
    for (const auto& [column, shown] : levels_) {
      std::map<std::string, Index> counts;
      Index rows = 0;
      for (const std::string& text : table_.texts(column)) {
        if (!text.empty()) ++counts[text];
        rows += static_cast<Index>(!text.empty());
      }
      std::vector<std::string> all;
      all.reserve(counts.size());
      for (const auto& entry : counts) all.push_back(entry.first);
      const bool are_names =
          folded(column) == folded(settings_.person) || levels_look_like_ids(column, all, rows);
      std::vector<std::string> told;
      for (const auto& [level, least_rows] : shown) {
        const Index count = counts[folded(level)];
        if (count == 0 || (!are_names && count >= least_rows)) continue;
        told.push_back(level);
        (are_names ? found_.names : found_.rare_levels).push_back(fmt::format("{}={}", column, level));
      }
      if (told.empty()) continue;
      found_.findings.push_back(fmt::format("it spells out {} of '{}': {}",
                                            counted(std::ssize(told), are_names ? "name" : "rare level"),
                                            column, first_few(told, 3)));
    }
  }

  const Context& context_;
  const AuditSettings& settings_;
  AuditedTable table_;
  std::optional<AuditedTable> others_;
  std::vector<std::string> people_;  ///< of each row
  Audited found_;
  std::set<Index> held_;
  /// For each category the levels that the file spells out, with the rows that each should have.
  std::map<std::string, std::map<std::string, Index>> levels_;
  std::set<std::string> judged_;  ///< the columns that have been looked at as ids
  bool has_compared_ = false;
};

}  // namespace

void AuditSettings::declare(Options& options) {
  options.add("person", person, "The column that says whose row each is").form = "COL";
  options.add("target", target, "What the model predicts, if its file does not say").form = "COL";
  options.add("others", others, "A table of like rows that were not used, for an exact membership score")
      .form = "FILE";
  options.add_reading(tables);
}

Json Audited::json() const {
  Json object{{"kind", kind},   {"rows_held", rows_held},     {"findings", findings},
              {"names", names}, {"rare_levels", rare_levels}, {"membership", membership}};
  add_notes(object, notes);
  return object;
}

Result Audited::result() const { return {json(), notes}; }

Audited audit(const Context& context, const std::string& path, const Input& table,
              const AuditSettings& settings) {
  return table.naming_shortage("the rows", "audit against a part of them",
                               [&] { return Auditor(context, table, settings).of(path); });
}

}  // namespace hetra::jobs
