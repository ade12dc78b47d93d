#include "mixed/reading/left_side.hpp"

#include <fmt/core.h>

#include "hetra/threads.hpp"
#include "mixed/reading/response_spool.hpp"
#include "support/names.hpp"

namespace hetra::io {
namespace {

bool is_stand_in(const std::string& name) { return lower_case(name) == "y"; }

Expression left_of(const std::string& formula) { return parse_formula(formula).response; }

/// As a formula of its own.
std::string alone(const std::string& formula) { return to_text(left_of(formula)) + " ~ 1"; }

}  // namespace

std::string without_response(const std::string& formula) {
  std::ignore = parse_formula(formula);
  Expression tree = parse_syntax(formula);
  tree.operands[0] = {Expression::Kind::Number, "1"};
  return to_text(tree);
}

std::vector<std::string> columns_beside_response(const std::string& formula) {
  if (left_of(formula).kind == Expression::Kind::Name) return {};
  auto columns = formula_columns(alone(formula)).values;
  if (std::erase_if(columns, is_stand_in) != 1)
    throw InvalidArgument(
        fmt::format("the formula's left side needs a y to stand for each response, as in log(y + 1), and "
                    "'{:.60}' has none",
                    to_text(left_of(formula))));
  return columns;
}

LeftSide::LeftSide(const Context& context, TableReader& table, const RegressionColumns& columns,
                   RegressionData& data)
    : context_(context),
      data_(data),
      family_(columns.distribution()),
      is_plain_(left_of(columns.formula).kind == Expression::Kind::Name) {
  if (is_plain_) return;
  design_.formula = alone(columns.formula);
  std::vector<Index> places;
  for (const Formula::Input& input : parse_formula(design_.formula).inputs) {
    if (is_stand_in(input.column)) response_ = std::ssize(design_.variables);
    if (!is_stand_in(input.column)) places.push_back(table.find(input.column));
    design_.variables.push_back({input.column, false, {}, "", true});
  }
  variables_.resize(design_.variables.size());
  if (!places.empty()) {
    table.rewind();
    ResponseSpool spool(context, table, places, data.row_of);
    const diffs::ResponseBlock others = spool.block(0, std::ssize(places));
    if (!others.faults.empty()) throw DataError(others.faults.begin()->second);
    for (Index k = 0; k < std::ssize(places); ++k) {
      for (const Index row : data.row_of)
        variables_[k + (k >= response_ ? 1 : 0)].push_back(std::get<MatrixView>(others.cells)(row, k));
    }
  }
  design_.weights = data.design.weights;
  if (!design_.weights.empty()) {
    design_.variables.push_back({design_.weights, false, {}, "", true});
    variables_.push_back(data.frame.rows.weights);
  }
  terms_.emplace(design_);
  if (!terms_->formula().response.calls("cbind")) return;
  data.frame.rows.trials = trials_ = value_at(std::vector<double>(data.row_of.size())).trials;
  // Every response is blank in such a row.
  std::ranges::replace_if(
      data.frame.rows.trials, [](double trials) { return !(trials > 0); }, 1);
}

Response LeftSide::value_at(Cells response) {
  std::vector<Cells> cells(variables_.begin(), variables_.end());
  cells[response_] = response;
  Communicator one;
  Bases bases;
  Arithmetic arithmetic(design_, cells, std::ssize(response), bases, &one);
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): only a plain left side has none, and needs no values.
  return response_of(terms_.value(), cells, arithmetic, family_);
}

template <class View>
void LeftSide::transform(View view, diffs::ResponseBlock& block) {
  const auto& row_of = data_.row_of;
  const Index rows = std::ssize(row_of);
  block_.assign(rows * view.columns, NAN);
  std::vector<std::string> faults(view.columns);
  parallel_for(context_.threads(), view.columns, [&](Index j) {
    std::vector<double> own(rows);
    std::ranges::transform(row_of, own.begin(), [&](Index row) { return view(row, j); });
    try {
      const Response found = value_at(own);
      for (std::size_t i = 0; i < trials_.size(); ++i) {
        if (!std::isnan(found.trials[i]) && found.trials[i] != trials_[i])
          throw DataError("all responses need the same trials, as in cbind(y, n - y)");
      }
      std::ranges::copy(found.values, &block_[j * rows]);
    } catch (const DataError& error) {
      faults[j] = error.what();
    }
  });
  for (Index j = 0; j < view.columns; ++j) {
    if (!faults[j].empty()) block.faults.emplace(j, faults[j]);
  }
  block.cells = MatrixView::column_major(block_.data(), rows, view.columns);
}

diffs::Responses LeftSide::applied_to(const diffs::Responses& given) {
  if (is_plain_) return {given.rows, given.count, given.location, given.read, data_.row_of};
  if (given.location == Location::Device)
    throw InvalidArgument(
        "responses on a GPU are fitted as they are, so the formula's left side must be y alone");
  return {std::ssize(data_.row_of), given.count, Location::Host, [this, &given](Index first, Index count) {
            diffs::ResponseBlock block = given.read(first, count);
            std::visit(
                [&](auto view) {
                  if (view.rows != given.rows || view.columns != count)
                    throw InvalidArgument("a block must have all rows of its responses");
                  transform(view, block);
                },
                block.cells);
            return block;
          }};
}

}  // namespace hetra::io
