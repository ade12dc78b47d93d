// ONNX graphs, run by ONNX Runtime.
#include <dlfcn.h>

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "plugins/sandbox/library.hpp"
#include "plugins/sandbox/onnx_graph.hpp"

namespace hetra::io {
namespace {

using learnware::Answers;
using Output = ModelOptions::Output;
using Labels = std::vector<std::string>;

Ort::Env& environment() {
  // It is never destroyed: at exit the library's own statics may have gone first.
  static Ort::Env* const shared = [] {
    void* library = dlopen(HETRA_LIBRARY_FILE, RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr)
      throw DataError(
          fmt::format("ONNX Runtime cannot be loaded: {}. With pip, install hetra[onnx]", dlerror()));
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
  throw DataError(
      "its inputs must be tensors of text or of 32- or 64-bit numbers, and its scores of numbers");
}

std::vector<double> numbers_in(const Ort::Value& tensor) {
  const auto info = tensor.GetTensorTypeAndShapeInfo();
  return with_type(info.GetElementType(), [&]<class T>(T) {
    return std::vector<double>(tensor.GetTensorData<T>(), tensor.GetTensorData<T>() + info.GetElementCount());
  });
}

bool is_real(ONNXTensorElementDataType type) {
  return type == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT || type == ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE;
}

/// The labels in a tensor of text or whole numbers; none for any other.
Labels labels_in(const Ort::Value& tensor) {
  const auto info = tensor.GetTensorTypeAndShapeInfo();
  const auto type = info.GetElementType();
  Labels labels;
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
    for (std::size_t i = 0; i < info.GetElementCount(); ++i)
      labels.push_back(tensor.GetStringTensorElement(i));
  } else if (!is_real(type)) {
    for (const double label : numbers_in(tensor)) labels.push_back(fmt::format("{:.0f}", label));
  }
  return labels;
}

bool are_probabilities(std::span<const double> scores) {
  return std::all_of(scores.begin(), scores.end(), [](double score) { return score >= 0; }) &&
         std::abs(std::accumulate(scores.begin(), scores.end(), 0.0) - 1) < 1e-3;
}

/// Each class's probability, from one row's numbers.
std::vector<double> probabilities_from(std::vector<double> numbers, Output output) {
  const auto is_no_probability = [](double number) { return number < -1e-6 || number > 1 + 1e-6; };
  if (output == Output::Probability && std::ranges::any_of(numbers, is_no_probability))
    throw DataError("it gives a number that is no probability");
  if (numbers.size() == 1) numbers.insert(numbers.begin(), output == Output::Logit ? 0 : 1 - numbers[0]);
  const double largest = std::ranges::max(numbers);
  for (double& number : numbers)
    number = output == Output::Logit ? std::exp(number - largest) : std::max(number, 1e-300);
  // A sigmoid for each class does not sum to one by itself.
  const double total = std::accumulate(numbers.begin(), numbers.end(), 0.0);
  for (double& number : numbers) number /= total;
  return numbers;
}

/// Gathers the answers to one batch after another.
class Collector {
 public:
  Collector(const Labels& listed, Output output) : listed_(listed), output_(output) {}

  /// The first output holds labels, a regression's values, or a score for each of the classes 0, 1, ...
  /// Labels may be followed by probabilities, as a map for each row or as a matrix.
  void add(const std::vector<Ort::Value>& outputs, Index rows) {
    if (!outputs[0].IsTensor()) throw DataError("the model's first output is not a tensor");
    const Labels labels = labels_in(outputs[0]);
    if (labels.empty()) {
      add_scores(numbers_in(outputs[0]), rows);
      return;
    }
    if (outputs.size() > 1 && outputs[1].GetTypeInfo().GetONNXType() == ONNX_TYPE_SEQUENCE)
      add_maps(outputs[1]);
    if (outputs.size() > 1 && outputs[1].IsTensor()) add_matrix(outputs[1], labels);
    if (answers_.classes.empty() && std::ranges::count(listed_, labels[0]) > 0) answers_.classes = listed_;
    for (const std::string& label : labels) answers_.values.push_back(place_of(label));
  }

  /// A classifier that cannot take a blank still gives a label, beside scores that are not numbers.
  [[nodiscard]] bool has_finite_scores() const {
    return std::ranges::all_of(
        scores_, [](const auto& row) { return std::isfinite(std::accumulate(row.begin(), row.end(), 0.0)); });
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
    if (width == 0 || (width == 1 && output_ == Output::Value)) {
      answers_.values.insert(answers_.values.end(), scores.begin(), scores.end());
      return;
    }
    answers_.classes = numbered_names(std::max<Index>(width, 2));
    for (Index i = 0; i < rows; ++i) {
      auto& row = scores_.emplace_back(scores.begin() + i * width, scores.begin() + (i + 1) * width);
      if (output_ != Output::Value) row = probabilities_from(std::move(row), output_);
      const bool is_finite = std::isfinite(std::accumulate(row.begin(), row.end(), 0.0));
      answers_.values.push_back(is_finite ? static_cast<double>(std::ranges::max_element(row) - row.begin())
                                          : NAN);
    }
  }

  /// Its columns are the classes that the graph lists, or else 0, 1, ... if the labels bear that out.
  void add_matrix(const Ort::Value& tensor, const Labels& labels) {
    if (!is_real(tensor.GetTensorTypeAndShapeInfo().GetElementType())) return;
    const auto scores = numbers_in(tensor);
    const Index width = std::ssize(scores) / std::ssize(labels);
    if (width < 2) return;
    const bool is_listed = std::ssize(listed_) == width;
    const Labels classes = is_listed ? listed_ : numbered_names(width);
    std::vector<std::vector<double>> rows;
    for (Index i = 0; i < std::ssize(labels); ++i) {
      const auto& row = rows.emplace_back(scores.begin() + i * width, scores.begin() + (i + 1) * width);
      const auto own = std::ranges::find(classes, labels[i]);
      if (own == classes.end() || (!is_listed && row[own - classes.begin()] < std::ranges::max(row))) return;
    }
    if (answers_.classes.empty()) answers_.classes = classes;
    scores_.insert(scores_.end(), rows.begin(), rows.end());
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

  const Labels& listed_;
  Output output_;
  Answers answers_;
  std::vector<std::vector<double>> scores_;
};

/// Takes one matrix, or one named input for each column.
class OnnxModel final : public learnware::Model {
 public:
  explicit OnnxModel(std::string_view bytes) : session_(open_session(bytes)), facts_(read_graph(bytes)) {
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
    }
    for (std::size_t k = 0; k < std::min<std::size_t>(session_.GetOutputCount(), 2); ++k)
      outputs_.emplace_back(session_.GetOutputNameAllocated(k, allocator).get());
    if (inputs_.empty() || outputs_.empty()) throw DataError("it has no input or no output");
  }

  /// One matrix without a fixed width has the reading's.
  [[nodiscard]] RawModel describe(const Reading& reading) {
    RawModel raw{.vocabularies = facts_.vocabularies,
                 .take_levels = [this](const std::vector<ModelInput>& bound) { columns_ = bound; },
                 .rows_held = facts_.rows_held};
    choose_output(reading.output, raw);
    Index width = reading.width;
    for (const Input& input : inputs_) {
      const bool is_text = input.type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING;
      raw.inputs.push_back(
          {.name = inputs_.size() > 1 ? input.name : "",
           .kind = is_text ? ModelInput::Kind::Text : ModelInput::Kind::Number,
           .blank = facts_.treats_blanks && is_real(input.type) ? Takes::IfItAnswers : Takes::No,
           .other_level = is_text ? Takes::IfItAnswers : Takes::No});
    }
    if (inputs_.size() > 1 || inputs_[0].shape.size() < 2) return raw;
    if (inputs_[0].shape[1] > 0) width = inputs_[0].shape[1];
    if (width == 0) throw DataError(kNoNames);
    raw.inputs.resize(width, raw.inputs[0]);
    return raw;
  }

  [[nodiscard]] Answers predict(const Context& /*context*/, MatrixView rows) const override try {
    std::vector<const char*> input_names;
    std::vector<const char*> output_names;
    input_names.reserve(inputs_.size());
    output_names.reserve(outputs_.size());
    for (const Input& input : inputs_) input_names.push_back(input.name.c_str());
    for (const std::string& name : outputs_) output_names.push_back(name.c_str());
    const Index batch = inputs_[0].shape[0] == 1 ? 1 : rows.rows;
    Collector collector(facts_.classes, output_);
    for (Index first = 0; first < rows.rows; first += batch) {
      std::vector<Ort::Value> tensors;
      tensors.reserve(inputs_.size());
      const Index width = rows.columns / std::ssize(inputs_);
      for (Index k = 0; k < std::ssize(inputs_); ++k) {
        tensors.push_back(tensor_of(k, {rows.data + first * rows.row_stride + k * rows.column_stride, batch,
                                        width, rows.row_stride, rows.column_stride}));
      }
      collector.add(session_.Run(Ort::RunOptions(), input_names.data(), tensors.data(), tensors.size(),
                                 output_names.data(), output_names.size()),
                    batch);
    }
    const auto is_blank = [](double value) { return std::isnan(value); };
    if (!collector.has_finite_scores() &&
        std::any_of(rows.data, rows.data + rows.rows * rows.columns, is_blank))
      throw DataError("the model has no answer for a blank");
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

  void choose_output(Output given, RawModel& raw) {
    const auto type = session_.GetOutputTypeInfo(0);
    if (type.GetONNXType() != ONNX_TYPE_TENSOR || !is_real(type.GetTensorTypeAndShapeInfo().GetElementType()))
      return;
    const auto shape = type.GetTensorTypeAndShapeInfo().GetShape();
    const std::string& last = facts_.last_operator;
    output_ = given != Output::Auto                                            ? given
              : facts_.is_regression                                           ? Output::Value
              : last == "Sigmoid" || last == "Softmax"                         ? Output::Probability
              : last == "LogSoftmax" || (shape.size() > 1 && shape.back() > 1) ? Output::Logit
                                                                               : Output::Auto;
    if (output_ == Output::Auto) {
      output_ = Output::Value;
      raw.doubt = RawModel::Doubt::Output;
    }
    raw.output = output_;
  }

  /// A blank is the empty text, and another level is a text that no encoder knows.
  static const char* text_of(const ModelInput& column, double code) {
    if (std::isnan(code)) return "";
    return code < 0 ? "(another level)" : column.levels.at(static_cast<std::size_t>(code)).c_str();
  }

  [[nodiscard]] Ort::Value tensor_of(Index k, MatrixView values) const {
    const Input& input = inputs_[k];
    const std::vector<std::int64_t> shape{values.rows, values.columns};
    auto tensor = Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), shape.data(),
                                           input.shape.size(), input.type);
    if (input.type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
      std::vector<const char*> texts;
      for (Index i = 0; i < values.rows; ++i) {
        for (Index j = 0; j < values.columns; ++j) texts.push_back(text_of(columns_.at(k + j), values(i, j)));
      }
      tensor.FillStringTensor(texts.data(), texts.size());
      return tensor;
    }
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
  GraphFacts facts_;
  Output output_ = Output::Value;
  std::vector<Input> inputs_;
  std::vector<std::string> outputs_;
  std::vector<ModelInput> columns_;
};

}  // namespace

void start_library() { environment(); }

RawModel open_in_library(const std::string& bytes, const Reading& reading) try {
  const auto model = std::make_shared<OnnxModel>(bytes);
  RawModel raw = model->describe(reading);
  raw.model = model;
  return raw;
} catch (const Ort::Exception& error) {
  rethrow(error);
}

}  // namespace hetra::io
