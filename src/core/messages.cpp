#include <algorithm>
#include <array>
#include <utility>

#include "hetra/note.hpp"
#include "hetra/spelling.hpp"

namespace hetra {
namespace {

std::string as_member(std::string_view option, std::string_view value) {
  std::string text(option);
  std::ranges::replace(text, '-', '_');
  return value.empty() ? text : text.append(" = ").append(value);
}

// In the order of the kinds.
constexpr std::array kKindNames{
    "not_converged",      "dropped_rows",    "dropped_terms",    "dropped_column",
    "dropped_levels",     "filled_cells",    "similar_names",    "held_term",
    "boundary",           "unidentified",    "subgroup_limit",   "multiple_comparisons",
    "borrowed_variances", "incomplete_rows", "new_domains",      "fewer_points",
    "assumed_columns",    "no_match",        "uncovered_rows",   "fallback",
    "outliers",           "unstable",        "fewer_subgroups",  "discrete_response",
    "varying_global",     "assumed_inputs",  "assumed_units",    "assumed_target",
    "mixed_targets",      "filled_columns",  "far_values",       "no_probabilities",
    "unhelpful_market",   "assumed_missing", "assumed_notation", "overdispersion",
    "separation",         "assumed_success", "new_levels",       "assumed_weights",
    "poor_approximation", "small_domains",   "rare_levels",      "guarded",
    "holds_rows",         "not_estimable",   "left_out"};
static_assert(kKindNames.size() == static_cast<std::size_t>(NoteKind::LeftOut) + 1);

thread_local Speller current_speller = as_member;

}  // namespace

Spelling::Spelling(Speller speller) : former_(std::exchange(current_speller, speller)) {}
Spelling::~Spelling() { current_speller = former_; }
Speller Spelling::current() { return current_speller; }

std::string spelt(std::string_view option, std::string_view value) { return current_speller(option, value); }

std::string_view name_of(NoteKind kind) { return kKindNames.at(static_cast<std::size_t>(kind)); }

std::optional<NoteKind> kind_named(std::string_view name) {
  const auto* found = std::ranges::find(kKindNames, name);
  return found == kKindNames.end() ? std::nullopt
                                   : std::optional(static_cast<NoteKind>(found - kKindNames.begin()));
}

void Convergence::include(const Convergence& other) {
  if (other.reason == kDirect || (other.converged && !converged)) return;
  reason = reason == kDirect || converged != other.converged ? other.reason : reason + "; " + other.reason;
  converged = other.converged;
}

}  // namespace hetra
