// Models as files. A model is data: nothing in a file is run as code.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "hetra/forest.hpp"
#include "hetra/svm.hpp"

namespace hetra::io {

struct ModelFile {
  std::string format;  ///< "hetra-svm", "hetra-forest", "onnx", "libsvm" or "xgboost"
  std::string bytes;
  std::string source = "the model";  ///< as messages name it
};

/// Tells the format from the contents.
HETRA_API ModelFile load_model(const std::string& path);
HETRA_API ModelFile model_file(std::string bytes, const std::string& source);
HETRA_API void save_model(const ModelFile& file, const std::string& path);
HETRA_API ModelFile model_file(const learnware::Svm& svm);
HETRA_API ModelFile model_file(const learnware::Forest& forest);

struct OpenModel {
  std::shared_ptr<const learnware::Model> model;
  std::vector<std::string> inputs;
};

/// A file that does not name its inputs takes `columns`, which must then be as many.
HETRA_API OpenModel open_model(const ModelFile& file, std::span<const std::string> columns = {});

/// Whether this build has ONNX Runtime, to open ONNX files, and XGBoost, to train forests.
HETRA_API bool has_onnx();
HETRA_API bool has_forest_training();

struct HETRA_API ForestOptions {
  Index trees = 100;  ///< for each class
  std::uint64_t seed = 0;

  void validate() const;
};

/// Random forests by XGBoost. A classifier is a forest for each class's indicator. A missing input takes its
/// column's mean.
HETRA_API learnware::Forest train_forest_classifier(TableView inputs, std::span<const std::string> labels,
                                                    const ForestOptions& options = {});
HETRA_API learnware::Forest train_forest_regressor(TableView inputs, std::span<const double> targets,
                                                   const ForestOptions& options = {});

}  // namespace hetra::io
