#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <random>
#include <sstream>

#include "diffs/recovery.hpp"
#include "hetra/hetra.hpp"
#include "paths.hpp"

/// For a dependency that is optional, except in CI.
#define SKIP_WITHOUT(present, name)                                 \
  if (!(present)) {                                                 \
    ASSERT_EQ(std::getenv("CI"), nullptr) << "CI needs " << (name); \
    GTEST_SKIP() << "built without " << (name);                     \
  }

#define SKIP_WITHOUT_GPU()                                                                \
  if (!hetra::Context().cuda().available && std::getenv("HETRA_REQUIRE_CUDA") == nullptr) \
  GTEST_SKIP() << "there is no GPU"

namespace hetra::test {

inline Matrix matrix(std::initializer_list<std::vector<double>> rows) {
  Matrix result(0, std::ssize(*rows.begin()));
  for (const auto& row : rows) result.append_row(row);
  return result;
}

/// A row for each domain.
inline Matrix all_grams(const diffs::Summaries& summaries) {
  Matrix grams(0, (summaries.terms().size() + 1) * (summaries.terms().size() + 1));
  for (Index domain = 0; domain < summaries.domains(); ++domain) grams.append_row(summaries.gram(domain));
  return grams;
}

/// Matches a note whose text has this in it.
inline auto says(const std::string& words) { return testing::Field(&Note::text, testing::HasSubstr(words)); }

inline std::vector<double> values_of(const Matrix& source) {
  return {source.data(), source.data() + source.rows() * source.columns()};
}

inline Matrix normal_matrix(Index rows, Index columns, std::uint64_t seed, double mean = 0,
                            double deviation = 1) {
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal(mean, deviation);
  Matrix result(rows, columns);
  std::generate_n(result.data(), rows * columns, [&] { return normal(random); });
  return result;
}

/// Columns c0, c1, ...
inline Table named(Matrix values) {
  Table table{{}, std::move(values)};
  for (Index j = 0; j < table.values.columns(); ++j)
    table.columns.push_back(std::string("c").append(std::to_string(j)));
  return table;
}

/// Predicts one of its inputs, which shows what it was given.
inline std::shared_ptr<learnware::Model> echo(Index column) {
  return std::make_shared<learnware::Callback>([column](MatrixView rows) {
    learnware::Answers answers;
    for (Index i = 0; i < rows.rows; ++i) answers.values.push_back(rows(i, column));
    return answers;
  });
}

inline auto near(const std::vector<double>& expected, double tolerance) {
  return testing::Pointwise(testing::DoubleNear(tolerance), expected);
}

template <class Exception>
auto fails_with(const std::string& text) {
  return testing::ThrowsMessage<Exception>(testing::HasSubstr(text));
}

inline diffs::Summaries summarise(const Context& context, const diffs::Simulation& simulation) {
  return experiments::summarise(context, simulation, 0, simulation.options.domains);
}

/// A fresh folder, removed with all it holds.
class Scratch {
 public:
  Scratch() {
    std::string pattern = std::filesystem::temp_directory_path() / "hetra-XXXXXX";
    folder_ = mkdtemp(pattern.data());
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ / name; }
  [[nodiscard]] Index files() const {
    return std::distance(std::filesystem::directory_iterator(folder_), {});
  }

  [[nodiscard]] std::string write(const std::string& name, const std::string& text) const {
    std::ofstream(path(name), std::ios::binary) << text;
    return path(name);
  }

 private:
  std::filesystem::path folder_;
};

inline std::string read_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

/// A variable of the environment, for the length of a scope.
class Setting {
 public:
  Setting(const char* name, const std::string& value) : name_(name) { setenv(name, value.c_str(), 1); }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting() { unsetenv(name_); }

 private:
  const char* name_;
};

}  // namespace hetra::test
