// A reuse that is saved, so that it predicts further rows without the market. docs/reference/files.md
// describes the file.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "hetra/subspace.hpp"

namespace hetra::io {

/// How a user's table is read, so that its columns are the learnwares'.
struct TableReading {
  std::map<std::string, std::string> renames;  ///< from her names to theirs
  /// The columns that no learnware takes, and only a correction uses. A cell there that is no value is a
  /// blank.
  std::vector<std::string> own_columns;
  bool reads_fractions = false;  ///< as in `TableOptions`
};

struct SavedPredictor {
  std::string bundle;  ///< from `MarketReader::bundle_bytes`
  /// Its places are those among the bundle's `MarketReader::learnwares`.
  learnware::Recommendation recommendation;
  std::optional<learnware::Subspace> subspace;  ///< if that matcher found them
  learnware::Predictor predictor;
  TableReading reading;
  learnware::Units units;   ///< into which the learnwares' columns are converted
  std::string target_unit;  ///< and their predictions; empty if none declares one
};

HETRA_API SavedPredictor load_predictor(const std::string& path);
HETRA_API void save_predictor(const SavedPredictor& saved, const std::string& path);

/// The same for the contents of such a file. `source` names them in messages.
HETRA_API SavedPredictor predictor_from_bytes(std::string_view bytes, std::string_view source = "the bytes");
HETRA_API std::string to_bytes(const SavedPredictor& saved);

}  // namespace hetra::io
