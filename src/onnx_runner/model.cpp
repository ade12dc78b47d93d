#include "onnx_runner/model.hpp"

#include <dlfcn.h>

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "storage/models/formats.hpp"

namespace hetra::io {
namespace {

using learnware::Answers;
using Labels = std::vector<std::string>;

Ort::Env& environment() {
  // It is never destroyed: at exit the library's own statics may have gone first.
  static Ort::Env* const shared = [] {
    void* library = dlopen(HETRA_ONNX_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) throw DataError(fmt::format("ONNX Runtime cannot be loaded: {}", dlerror()));
    const auto api_base = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"));
    const OrtApi* api = api_base != nullptr ? api_base()->GetApi(ORT_API_VERSION) : nullptr;
    if (api == nullptr) throw DataError("ONNX Runtime is older than the one that hetra was built with");
    Ort::InitApi(api);
    auto* created = new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "hetra");
    created->DisableTelemetryEvents();
    return created;
  }();
  return *shared;
}

[[noreturn]] void rethrow(const Ort::Exception& error) {
  std::string message = error.what();
  std::replace(message.begin(), message.end(), '\n', ' ');
  throw DataError("ONNX Runtime says: " + message);
}

Ort::Session open_session(std::string_view bytes) {
  const Ort::Env& shared = environment();
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  // A model may name other files that hold its weights. None can be found under this path.
  options.AddConfigEntry("session.model_external_initializers_file_folder_path", "/dev/null");
  return {shared, bytes.data(), bytes.size(), options};
}

/// Calls visit(T{}) for the C++ type of a numeric tensor.
template <class Visit>
auto with_type(ONNXTensorElementDataType type, const Visit& visit) {
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT) return visit(float{});
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE) return visit(double{});
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64) return visit(std::int64_t{});
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32) return visit(std::int32_t{});
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL) return visit(bool{});
  throw DataError("its inputs and scores must be tensors of numbers; encode text before the model");
}

std::vector<double> numbers_in(const Ort::Value& tensor) {
  const auto info = tensor.GetTensorTypeAndShapeInfo();
  return with_type(info.GetElementType(), [&]<class T>(T) {
    return std::vector<double>(tensor.GetTensorData<T>(), tensor.GetTensorData<T>() + info.GetElementCount());
  });
}

/// The labels in a tensor of text or whole numbers; none for any other.
Labels labels_in(const Ort::Value& tensor) {
  const auto info = tensor.GetTensorTypeAndShapeInfo();
  const auto type = info.GetElementType();
  Labels labels;
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
    for (std::size_t i = 0; i < info.GetElementCount(); ++i)
      labels.push_back(tensor.GetStringTensorElement(i));
  } else if (type != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT && type != ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE) {
    for (const double label : numbers_in(tensor)) labels.push_back(fmt::format("{:.0f}", label));
  }
  return labels;
}

bool are_probabilities(std::span<const double> scores) {
  return std::all_of(scores.begin(), scores.end(), [](double score) { return score >= 0; }) &&
         std::abs(std::accumulate(scores.begin(), scores.end(), 0.0) - 1) < 1e-3;
}

/// Gathers the answers to one batch after another.
class Collector {
 public:
  /// The first output holds labels, a regression's values, or a score for each of the classes 0, 1, ...
  /// Labels may be followed by a map of probabilities for each row, as skl2onnx writes them.
  void add(const std::vector<Ort::Value>& outputs, Index rows) {
    if (!outputs[0].IsTensor()) throw DataError("the model's first output is not a tensor");
    const Labels labels = labels_in(outputs[0]);
    if (labels.empty()) {
      add_scores(numbers_in(outputs[0]), rows);
      return;
    }
    if (outputs.size() > 1 && outputs[1].GetTypeInfo().GetONNXType() == ONNX_TYPE_SEQUENCE)
      add_maps(outputs[1]);
    for (const std::string& label : labels) answers_.values.push_back(place_of(label));
  }

  Answers finish() {
    const Index classes = std::ssize(answers_.classes);
    const auto is_whole = [&](const std::vector<double>& row) {
      return std::ssize(row) == classes && are_probabilities(row);
    };
    if (scores_.size() == answers_.values.size() && std::all_of(scores_.begin(), scores_.end(), is_whole)) {
      answers_.probabilities = Matrix(0, classes);
      for (const auto& row : scores_) answers_.probabilities.append_row(row);
    }
    return std::move(answers_);
  }

 private:
  double place_of(const std::string& label) {
    auto& classes = answers_.classes;
    const Index place = std::find(classes.begin(), classes.end(), label) - classes.begin();
    if (place == std::ssize(classes)) classes.push_back(label);
    return static_cast<double>(place);
  }

  void add_scores(const std::vector<double>& scores, Index rows) {
    const Index width = std::ssize(scores) / rows;
    if (width <= 1) {
      answers_.values.insert(answers_.values.end(), scores.begin(), scores.end());
      return;
    }
    for (Index c = std::ssize(answers_.classes); c < width; ++c)
      answers_.classes.push_back(std::to_string(c));
    for (Index i = 0; i < rows; ++i) {
      const auto& row = scores_.emplace_back(scores.begin() + i * width, scores.begin() + (i + 1) * width);
      answers_.values.push_back(static_cast<double>(std::max_element(row.begin(), row.end()) - row.begin()));
    }
  }

  void add_maps(const Ort::Value& maps) {
    const Ort::AllocatorWithDefaultOptions allocator;
    for (int i = 0; i < static_cast<int>(maps.GetCount()); ++i) {
      const Ort::Value map = maps.GetValue(i, allocator);
      if (map.IsTensor()) return;
      if (answers_.classes.empty()) answers_.classes = labels_in(map.GetValue(0, allocator));
      scores_.push_back(numbers_in(map.GetValue(1, allocator)));
    }
  }

  Answers answers_;
  std::vector<std::vector<double>> scores_;
};

/// Takes one matrix, or one named input for each column.
class OnnxModel final : public learnware::Model {
 public:
  OnnxModel(std::string_view bytes, Names columns) : session_(open_session(bytes)) {
    const Ort::AllocatorWithDefaultOptions allocator;
    for (std::size_t k = 0; k < session_.GetInputCount(); ++k) {
      const auto type = session_.GetInputTypeInfo(k);
      if (type.GetONNXType() != ONNX_TYPE_TENSOR) throw DataError("its inputs must be tensors");
      const auto tensor = type.GetTensorTypeAndShapeInfo();
      const Input& input = inputs_.emplace_back(Input{session_.GetInputNameAllocated(k, allocator).get(),
                                                      tensor.GetElementType(), tensor.GetShape()});
      if (input.shape.empty() || input.shape.size() > 2)
        throw DataError("its inputs must be rows by columns");
      if (input.shape[0] > 1)
        throw DataError("it takes a fixed number of rows; export it with a dynamic batch size");
      if (session_.GetInputCount() > 1 && input.shape.size() == 2 && input.shape[1] > 1)
        throw DataError("it must take one matrix, or one input for each column");
      columns_.push_back(input.name);
    }
    for (std::size_t k = 0; k < std::min<std::size_t>(session_.GetOutputCount(), 2); ++k)
      outputs_.emplace_back(session_.GetOutputNameAllocated(k, allocator).get());
    if (inputs_.empty() || outputs_.empty()) throw DataError("it has no input or no output");
    if (inputs_.size() > 1) return;
    const Index width = inputs_[0].shape.size() == 2 ? inputs_[0].shape[1] : 1;
    columns_ = positional_inputs(width > 0 ? width : std::ssize(columns), columns);
  }

  [[nodiscard]] const std::vector<std::string>& columns() const { return columns_; }

  [[nodiscard]] Answers predict(const Context& /*context*/, MatrixView rows) const override try {
    if (rows.columns != std::ssize(columns_))
      throw InvalidArgument("the rows need a value for each of the model's inputs");
    std::vector<const char*> input_names;
    std::vector<const char*> output_names;
    input_names.reserve(inputs_.size());
    output_names.reserve(outputs_.size());
    for (const Input& input : inputs_) input_names.push_back(input.name.c_str());
    for (const std::string& name : outputs_) output_names.push_back(name.c_str());
    const Index batch = inputs_[0].shape[0] == 1 ? 1 : rows.rows;
    Collector collector;
    for (Index first = 0; first < rows.rows; first += batch) {
      std::vector<Ort::Value> tensors;
      tensors.reserve(inputs_.size());
      const Index width = rows.columns / std::ssize(inputs_);
      for (Index k = 0; k < std::ssize(inputs_); ++k) {
        tensors.push_back(tensor_of(inputs_[k], {rows.data + first * rows.row_stride + k * rows.column_stride,
                                                 batch, width, rows.row_stride, rows.column_stride}));
      }
      collector.add(session_.Run(Ort::RunOptions(), input_names.data(), tensors.data(), tensors.size(),
                                 output_names.data(), output_names.size()),
                    batch);
    }
    return collector.finish();
  } catch (const Ort::Exception& error) {
    rethrow(error);
  }

 private:
  struct Input {
    std::string name;
    ONNXTensorElementDataType type;
    std::vector<std::int64_t> shape;
  };

  static Ort::Value tensor_of(const Input& input, MatrixView values) {
    const std::vector<std::int64_t> shape{values.rows, values.columns};
    auto tensor = Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), shape.data(),
                                           input.shape.size(), input.type);
    with_type(input.type, [&]<class T>(T) {
      T* entry = tensor.GetTensorMutableData<T>();
      for (Index i = 0; i < values.rows; ++i) {
        for (Index j = 0; j < values.columns; ++j)
          *entry++ = std::is_integral_v<T> ? static_cast<T>(std::llround(values(i, j)))
                                           : static_cast<T>(values(i, j));
      }
    });
    return tensor;
  }

  mutable Ort::Session session_;
  std::vector<Input> inputs_;
  std::vector<std::string> outputs_;
  std::vector<std::string> columns_;
};

}  // namespace

void start_onnx_runtime() { environment(); }

OpenModel open_in_onnx_runtime(std::string_view bytes, Names columns) try {
  const auto model = std::make_shared<OnnxModel>(bytes, columns);
  return {model, model->columns()};
} catch (const Ort::Exception& error) {
  rethrow(error);
}

}  // namespace hetra::io
