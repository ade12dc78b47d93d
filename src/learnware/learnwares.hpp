// What both matchers need to know about learnwares.
#pragma once

#include <span>
#include <vector>

#include "hetra/market.hpp"

namespace hetra::learnware {

/// At least one learnware, each with a valid specification that names its columns.
void require_valid(std::span<const Learnware> learnwares);

std::vector<const Spec*> specs_of(std::span<const Learnware> learnwares, std::span<const Index> places);

/// A specification's weights as shares: none negative, and with sum one. As they are stored their sum
/// depends on the specification's own kernel, which no matcher uses.
std::vector<double> weight_shares(const Spec& spec);

/// The share of the rows that each point stands for, none quite zero.
std::vector<double> row_shares(const Spec& spec);

/// How many equal shares would have the same entropy.
double effective_count(std::span<const double> shares);

/// A learnware's inputs that a table with these columns lacks. A category counts as one.
std::vector<std::string> missing_columns(const Spec& learnware, std::span<const std::string> columns,
                                         std::span<const std::string> categories);

/// For each column, the place of its source among the specification's `source_columns`.
std::vector<Index> source_places(const Spec& spec);

/// The learnwares at these places, heaviest first.
std::vector<Match> ranked_matches(std::span<const Learnware> learnwares, std::span<const Index> places,
                                  std::span<const double> weights, const Spec& user_spec);

}  // namespace hetra::learnware
