// A model that is to be fitted many times, and the list of what each of those fits gives.
#pragma once

#include "hetra/batches.hpp"
#include "mixed/model/covariance_forms.hpp"

namespace hetra::diffs {

/// The domains or a further factor, with the columns of its effects.
struct Grouping {
  const Levels& levels;
  const std::vector<std::string>& terms;
  std::vector<Index> blocks;
  Covariance form;
  MatrixView values;
};

struct FixedColumn {
  std::string term;
  Index column = -1;                 ///< among [X Z], or else the level of a category
  const Factor* category = nullptr;  ///< that is stored sparsely
  Index subgroup = -1;               ///< if only its rows have it
};

/// Where a `Parameter` stands in a fit.
struct ParameterPlace {
  Index grouping = -1;  ///< with `row` and `column` in its covariance
  Index row = 0, column = 0;
  std::function<double(const Fit&)> value_in;
};

class Refit {
 public:
  /// Drops the terms that others explain. The domains keep the subgroups that they have in `subgroups_of`.
  Refit(const Context& context, ModelFrame frame, const MixtureOptions& options,
        const Model* subgroups_of = nullptr);
  Refit(const Refit&) = delete;
  Refit& operator=(const Refit&) = delete;

  [[nodiscard]] Index size() const { return frame.rows.rows.rows(); }
  [[nodiscard]] Index subgroups() const { return std::max<Index>(1, std::ssize(subgroup_names)); }
  [[nodiscard]] double value(const FixedColumn& fixed, Index row) const;
  /// For so many responses, none of which has an estimate yet.
  [[nodiscard]] ResponseFits blank_fits(Index count) const;
  /// Makes a fit that of one response. Its subgroups are in the order of `place_of`, or else in their own.
  void record(const Fit& fit, const Terms& fitted, std::span<const Index> place_of, Index response,
              ResponseFits& fits) const;

  ModelFrame frame;
  MixtureOptions options;
  bool needs_tests = true;  ///< without it, the errors of overdispersed counts may be left as they are
  std::vector<std::string> aliased;
  std::vector<std::string> subgroup_names;  ///< none if there is only one
  std::vector<Index> subgroup_of;           ///< for each domain, if there are several
  std::vector<Grouping> groupings;          ///< the domains first, which may have no effects
  std::vector<FixedColumn> columns;
  std::vector<Parameter> parameters;
  std::vector<ParameterPlace> places;  ///< of those

 private:
  void drop_aliased(const Context& context);
  void list_groupings();
  void list_columns();
  void list_variances(Index grouping);
  void list_nuisance();
  void add(Parameter parameter, ParameterPlace place);
};

/// On this rank alone, and without any call of the progress callback.
Context context_alone(const Context& context, Device device, int threads);

}  // namespace hetra::diffs
