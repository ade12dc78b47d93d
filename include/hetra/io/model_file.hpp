// Models as files. A model is data: nothing in a file is run as code.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hetra/forest.hpp"
#include "hetra/svm.hpp"

namespace hetra::io {

/// What a model's file leaves open. A market keeps these with the model, and asks for those that it
/// cannot infer.
struct ModelOptions {
  enum class Rounds {
    All,
    Best,  ///< those up to the best iteration that early stopping recorded, if it did
    /// Best if XGBoost's scikit-learn estimator saved the file, since that predicts so; otherwise all.
    Auto,
  };
  /// What the numbers are that an ONNX graph gives in place of labels.
  enum class Output {
    Auto,         ///< probabilities after a sigmoid or a softmax; otherwise one value, or several logits
    Value,        ///< a regression's
    Probability,  ///< of the second of two classes, or of each class
    Logit,        ///< the log odds of the second of two classes, or each class's score before a softmax
  };

  /// For each of the model's inputs, in its order, the specification's name. A category may stand for all its
  /// levels. By default names are matched, and a model without names takes the specification's order.
  std::vector<std::string> inputs;
  /// For a category that the model takes as the codes 0, 1, ..., its levels in that order.
  std::map<std::string, std::vector<std::string>> levels;
  /// For a column of numbers that the model encodes as a category, the values that it knows. A value that was
  /// filled in then takes the nearest.
  std::map<std::string, std::vector<std::string>> values;
  /// New names for the model's classes.
  std::map<std::string, std::string> class_names;
  /// A value that stood for a missing cell in training, as 0 does in a sparse matrix.
  std::optional<double> missing_value;
  /// Columns whose blanks are filled in although the model would take them.
  std::vector<std::string> filled;
  Rounds rounds = Rounds::Auto;
  Output output = Output::Auto;
  /// The number of a LIBSVM file's first input, 0 or 1. By default it is 0 only if a support vector has that.
  std::optional<int> first_input = {};  // NOLINT(readability-redundant-member-init): callers may leave it out
};

struct ModelFile {
  std::string format;  ///< "hetra-svm", "hetra-forest", "onnx", "libsvm", "xgboost" or "lightgbm"
  std::string bytes;
  std::string source = "the model";  ///< as messages name it
  /// Whether it comes from a stranger, so that even the formats that hetra reads itself are opened only in a
  /// confined process. `format` is then a claim, which that process checks.
  bool is_foreign = false;
};

/// Tells the format from the contents.
HETRA_API ModelFile load_model(const std::string& path);
HETRA_API ModelFile model_file(std::string bytes, const std::string& source);
HETRA_API void save_model(const ModelFile& file, const std::string& path);
HETRA_API ModelFile model_file(const learnware::Svm& svm);
HETRA_API ModelFile model_file(const learnware::Forest& forest);

struct OpenModel {
  std::shared_ptr<const learnware::Model> model;
  std::vector<std::string> inputs;  ///< as a specification names them, so with a column for each level
};

/// Matches the file's inputs to a specification's columns, whatever their punctuation. A file that names none
/// takes the columns in order. Inputs that are text or codes need the specification's `categories`.
HETRA_API OpenModel open_model(const ModelFile& file, std::span<const std::string> columns = {},
                               std::span<const std::string> categories = {},
                               const ModelOptions& options = {});

/// What a model's file tells of its training table.
struct ModelContents {
  std::string target;
  std::vector<std::string> inputs;  ///< empty texts if it names none
  Index rows_held = 0;              ///< that it is made of, such as support vectors
  /// Those rows, in the table's own units. Only a file of hetra's says how they were scaled, so others have
  /// none.
  Matrix rows;
};

/// `columns` and `categories` are as for `open_model`.
HETRA_API ModelContents contents_of(const ModelFile& file, std::span<const std::string> columns = {},
                                    std::span<const std::string> categories = {},
                                    const ModelOptions& options = {});

/// Whether this build has ONNX Runtime and LightGBM, to open their files, and XGBoost, to train forests.
HETRA_API bool has_onnx();
HETRA_API bool has_lightgbm();
HETRA_API bool has_forest_training();

struct HETRA_API ForestOptions {
  Index trees = 100;  ///< for each class
  std::uint64_t seed = 0;
  /// Leaves grow until a trial with held-out rows passes this: see `Guard`. With 1 it is Breiman's
  /// forest, whose leaves may be single rows and whose thresholds are their values.
  double most_membership = learnware::kMostMembership;

  void validate() const;
};

/// Random forests by XGBoost. A classifier is a forest for each class's indicator. A missing input takes its
/// column's mean.
HETRA_API learnware::Forest train_forest_classifier(TableView inputs, std::span<const std::string> labels,
                                                    const ForestOptions& options = {},
                                                    const Context& context = Context());
HETRA_API learnware::Forest train_forest_regressor(TableView inputs, std::span<const double> targets,
                                                   const ForestOptions& options = {},
                                                   const Context& context = Context());

}  // namespace hetra::io
