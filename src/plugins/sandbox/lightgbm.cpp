// LightGBM's text files, run by LightGBM. Its C API gives only the predictions, so the lines that describe
// the inputs are read here.
#include <dlfcn.h>

#include <algorithm>
#include <iterator>
#include <nlohmann/json.hpp>
#include <numeric>
#include <sstream>

#include "plugins/sandbox/library.hpp"

namespace hetra::io {
namespace {

using Words = std::vector<std::string>;

/// As LightGBM/c_api.h declares them. The makers' wheel has the library without that header.
struct Library {
  const char* (*last_error)();
  int (*load)(const char* text, int* rounds, void** booster);
  int (*classes)(void* booster, int* count);
  int (*predict)(void* booster, const void* values, int type, std::int32_t rows, std::int32_t columns,
                 int is_row_major, int kind, int first_round, int rounds, const char* settings,
                 std::int64_t* count, double* out);
};
constexpr int kFloat64 = 1;

const Library& library() {
  static const Library functions = [] {
    void* opened = dlopen(HETRA_LIBRARY_FILE, RTLD_NOW | RTLD_LOCAL);
    if (opened == nullptr) throw DataError(fmt::format("LightGBM cannot be loaded: {}", dlerror()));
    const auto find = [&]<class Function>(Function*& function, const char* name) {
      function = reinterpret_cast<Function*>(dlsym(opened, name));
      if (function == nullptr) throw DataError(fmt::format("LightGBM lacks {}", name));
    };
    Library found{};
    find(found.last_error, "LGBM_GetLastError");
    find(found.load, "LGBM_BoosterLoadModelFromString");
    find(found.classes, "LGBM_BoosterGetNumClasses");
    find(found.predict, "LGBM_BoosterPredictForMat");
    return found;
  }();
  return functions;
}

void check(int status) {
  if (status != 0) throw DataError(fmt::format("LightGBM says: {:.200}", library().last_error()));
}

/// What follows the key on each line that starts with it.
Words lines_after(std::string_view text, const std::string& key) {
  Words found;
  for (auto at = text.find("\n" + key); at != std::string_view::npos; at = text.find("\n" + key, at)) {
    at += 1 + key.size();
    found.emplace_back(text.substr(at, text.find_first_of("\r\n", at) - at));
  }
  return found;
}

Words words_after(std::string_view text, const std::string& key) {
  Words words;
  for (const std::string& line : lines_after(text, key)) {
    std::istringstream stream(line);
    words.insert(words.end(), std::istream_iterator<std::string>(stream), {});
  }
  return words;
}

class Booster final : public learnware::Model {
 public:
  explicit Booster(const std::string& text) {
    int rounds = 0;
    check(library().load(text.c_str(), &rounds, &booster_));
    check(library().classes(booster_, &outputs_));
    const Words objective = words_after(text, "objective=");
    if (objective.empty() || objective[0] == "custom")
      throw DataError("its objective is a custom one, so the file does not say what its outputs mean");
    classes_ = numbered_names(objective[0] == "binary" ? 2 : outputs_ > 1 ? outputs_ : 0);
  }

  [[nodiscard]] learnware::Answers predict(const Context& /*context*/, MatrixView rows) const override {
    Matrix outputs(rows.rows, outputs_);
    std::int64_t count = 0;
    check(library().predict(booster_, rows.data, kFloat64, static_cast<std::int32_t>(rows.rows),
                            static_cast<std::int32_t>(rows.columns), 1, 0, 0, -1, "num_threads=1", &count,
                            outputs.data()));
    if (classes_.empty()) return {{}, {outputs.data(), outputs.data() + rows.rows}};
    learnware::Answers answers{classes_, {}, Matrix(0, std::ssize(classes_))};
    for (Index i = 0; i < rows.rows; ++i) {
      std::vector<double> row(outputs.row(i).begin(), outputs.row(i).end());
      if (outputs_ == 1) row.insert(row.begin(), 1 - row[0]);
      // One-against-all probabilities do not sum to one by themselves.
      const double total = std::accumulate(row.begin(), row.end(), 0.0);
      for (double& probability : row) probability /= total;
      answers.values.push_back(static_cast<double>(std::ranges::max_element(row) - row.begin()));
      answers.probabilities.append_row(row);
    }
    return answers;
  }

 private:
  void* booster_ = nullptr;  // it lives as long as this process
  int outputs_ = 0;
  Words classes_;
};

/// The Python package appends the levels of each of pandas' categorical columns, but not the columns' names.
std::vector<Words> read_level_lists(std::string_view text) {
  const Words line = lines_after(text, "pandas_categorical:");
  std::vector<Words> lists;
  for (const auto& list : line.empty() ? nlohmann::json() : nlohmann::json::parse(line.back())) {
    Words& levels = lists.emplace_back();
    for (const auto& level : list)
      levels.push_back(level.is_string() ? level.get<std::string>() : level.dump());
  }
  return lists;
}

std::vector<ModelInput> read_inputs(std::string_view text) {
  const Words names = words_after(text, "feature_names=");
  const Words ranges = words_after(text, "feature_infos=");
  std::vector<ModelInput> inputs(names.size(), {.other_level = Takes::Yes, .takes_numbers = true});
  for (std::size_t j = 0; j < names.size(); ++j) {
    if (names[0] != "Column_0") inputs[j].name = names[j];
    // A number has "[least:most]", a category its codes as "1:0:2", and a constant column "none".
    if (ranges.at(j) == "none") continue;
    ModelInput& input = inputs[j];
    if (ranges[j].starts_with('[')) {
      input.range = {std::stod(ranges[j].substr(1)), std::stod(ranges[j].substr(ranges[j].find(':') + 1))};
      input.middle = (input.range[0] + input.range[1]) / 2;
      continue;
    }
    // A split sends a blank category the way of the levels that it does not name.
    input.kind = ModelInput::Kind::Code;
    input.blank = Takes::Yes;
    std::istringstream codes(ranges[j]);
    for (std::string code; std::getline(codes, code, ':');)
      input.least_levels = std::max<Index>(input.least_levels, std::stoi(code) + Index{1});
    input.range = {0, static_cast<double>(input.least_levels - 1)};
  }
  // Bits 2 and 3 of a split's type say how it treats blanks. If both are clear, it would read them as zeros.
  const Words inputs_split = words_after(text, "split_feature=");
  const Words types = words_after(text, "decision_type=");
  for (std::size_t k = 0; k < inputs_split.size(); ++k) {
    if ((std::stoi(types.at(k)) & 12) != 0) inputs.at(std::stoul(inputs_split[k])).blank = Takes::Yes;
  }
  // It was told to read them as zeros, and was trained so.
  if (text.find("\n[use_missing: 0]") != std::string_view::npos) {
    for (ModelInput& input : inputs) input.blank = Takes::Yes;
  }
  return inputs;
}

}  // namespace

void start_library() { library(); }

RawModel open_in_library(const std::string& bytes, const Reading& /*reading*/) {
  if (bytes.find("\nend of trees") == std::string::npos) throw DataError("it is cut off");
  // The file gives its trees' sizes in bytes, which count no carriage returns.
  std::string text = bytes;
  std::erase(text, '\r');
  return {.model = std::make_shared<Booster>(text),
          .inputs = read_inputs(text),
          .level_lists = read_level_lists(text)};
}

}  // namespace hetra::io
