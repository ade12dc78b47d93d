// Rows that are kept, as they are checked, joined, sorted and sent.
#pragma once

#include "hetra/mixed.hpp"
#include "support/grouped_rows.hpp"
#include "support/packet.hpp"

namespace hetra::diffs {

/// The structure is a `completed` one.
void validate(const Observations& observations, const Structure& structure);

constexpr const char* kExactResponse =
    "the terms explain the response up to rounding, so no variance can be estimated";

inline MatrixView column_of(const Matrix& values, Index column) {
  if (values.rows() == 0 || values.columns() == 0) return {};
  return {values.data() + column, values.rows(), 1, values.columns(), 1};
}
inline MatrixView last_column(const Matrix& values) { return column_of(values, values.columns() - 1); }

/// These take one column, and throw a DataError. Any response with noise passes both.
void require_range(MatrixView response, const Structure& structure);
/// Collective. A response that is always at one end of its range has no finite estimates.
void require_interior(Communicator& ranks, MatrixView response, const Structure& structure);

/// What multiplies each row's deviance; empty for ones.
std::vector<double> prior_weights(const Observations& observations);

/// For each of the levels, how many yes/no or ordinal answers its rows stand for. Weights count as trials
/// only if some response is a share.
std::vector<double> answers_of(const Levels& levels, const Observations& observations,
                               const Structure& structure);

/// Without the names of the levels.
Observations picked(const Observations& observations, std::span<const Index> rows);

/// Both number their levels alike. The first keeps its names.
void append(Observations& all, Observations more);

/// Numbers the levels by their places among the known names, which gain those that are new.
void renumber(Levels& levels, std::vector<std::string>& known);

/// What two sets of kept rows must share.
std::string outline_of(const Observations& rows);

void pack_rows(std::string& bytes, const Observations& observations);
/// Into observations of no rows that have the columns and factors.
Observations unpack_rows(Unpacker& from, Observations empty);

/// Each row's offset with its effects of these factors, whose levels are matched by name.
std::vector<double> known_parts(std::span<const LevelEffects> factors, const Observations& rows);

}  // namespace hetra::diffs
