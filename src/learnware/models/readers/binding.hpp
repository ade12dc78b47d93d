// Matches a model's inputs to a specification's columns. A specification has a column of zeros and ones for
// each level of a category, where a model may want the level's name or code, or spell the column otherwise.
#pragma once

#include "hetra/spec.hpp"
#include "learnware/models/readers/formats.hpp"

namespace hetra::io {

struct SpecColumns {
  Names columns;
  Names categories;
  Names partial_categories;
  const learnware::Spec* whole = nullptr;  ///< if its values are known too

  /// A column's mean and deviation, or NaN.
  [[nodiscard]] std::pair<double, double> moments(const std::string& column) const;
  [[nodiscard]] bool is_category(const std::string& name) const {
    return match_columns({&name, 1}, categories)[0] >= 0;
  }
  /// The levels that have a column, in the columns' order.
  [[nodiscard]] std::vector<std::string> levels(const std::string& category) const;
  /// These names, with each category replaced by its columns.
  [[nodiscard]] std::vector<std::string> expanded(Names names) const;
};

/// Where one input's value comes from.
struct BoundInput {
  ModelInput input;          ///< under the specification's name, and with the levels that are used
  Index first = 0;           ///< among the bound model's columns
  Index count = 1;           ///< of those
  bool is_category = false;  ///< whether those are its levels' zeros and ones
  bool has_assumed_levels = false;
};

struct Binding {
  OpenModel open;
  std::vector<BoundInput> inputs;
  bool is_positional = false;         ///< neither the file nor the options name the inputs
  std::vector<Index> doubtful_lists;  ///< the inputs that `assign_level_lists` was not sure of
};

/// The errors of these two name the file.
RawModel open_raw(const ModelFile& file, const SpecColumns& spec, const ModelOptions& options);
Binding bind_model(const RawModel& raw, const std::string& source, const SpecColumns& spec,
                   const ModelOptions& options);

/// The model that takes the specification's columns, and gives the raw one its own inputs.
std::shared_ptr<const learnware::Model> bound_model(std::shared_ptr<const learnware::Model> raw,
                                                    std::vector<BoundInput> inputs,
                                                    const ModelOptions& options);

}  // namespace hetra::io
