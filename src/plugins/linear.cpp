#include <linear.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <mutex>

#include "plugins/trainers.hpp"

namespace hetra::modules {
namespace {

thread_local Index newton_steps = 0;
thread_local const Pulse* current_pulse = nullptr;
thread_local std::chrono::steady_clock::time_point call_start;

/// LIBLINEAR tells of its steps only in what it prints. It has no way to be stopped but an exception from
/// here, which leaks a few numbers for each row. So a short call is left to finish.
void hear(const char* text) {
  if (current_pulse != nullptr && std::chrono::steady_clock::now() - call_start > std::chrono::seconds(1))
    (*current_pulse)();
  constexpr std::string_view kCount = "iter ";
  if (std::string_view(text).starts_with(kCount))
    newton_steps = std::max<Index>(newton_steps, std::strtol(text + kCount.size(), nullptr, 10));
}

/// The primal solvers take Newton steps. Unlike the dual ones they need no more passes for more rows, and
/// draw no random numbers.
parameter settings_for(const LinearProblem& posed) {
  parameter settings{};
  settings.solver_type = posed.classes > 0 ? L2R_L2LOSS_SVC : L2R_L2LOSS_SVR;
  settings.C = posed.cost;
  settings.eps = 1e-4;
  return settings;
}

/// The rows in LIBLINEAR's layout. It penalises the intercept like any weight, so they are centred, and the
/// intercept is then small.
class CentredRows {
 public:
  explicit CentredRows(MatrixView rows) : width_(static_cast<int>(rows.columns)), means_(rows.columns) {
    for (Index i = 0; i < rows.rows; ++i) {
      for (int j = 0; j < width_; ++j) means_[j] += rows(i, j) / static_cast<double>(rows.rows);
    }
    nodes_.reserve(rows.rows * (width_ + 2));
    for (Index i = 0; i < rows.rows; ++i) {
      for (int j = 0; j < width_; ++j) nodes_.push_back({j + 1, rows(i, j) - means_[j]});
      nodes_.insert(nodes_.end(), {{width_ + 1, 1}, {-1, 0}});
    }
  }

  /// The weights, and then the intercept, for these rows. A positive target gives a positive value.
  std::vector<double> fit(std::span<const Index> chosen, std::vector<double> targets,
                          const parameter& settings) {
    std::vector<feature_node*> starts;
    starts.reserve(chosen.size());
    for (const Index row : chosen) starts.push_back(&nodes_[row * (width_ + 2)]);
    const problem posed{static_cast<int>(chosen.size()), width_ + 1, targets.data(), starts.data(), 1};
    call_start = std::chrono::steady_clock::now();
    const auto destroy = [](model* trained) { free_and_destroy_model(&trained); };
    const std::unique_ptr<model, decltype(destroy)> trained(train(&posed, &settings), destroy);
    std::vector<double> weights(trained->w, trained->w + width_ + 1);
    const bool is_reversed = trained->label != nullptr && trained->label[0] < 0;
    for (double& weight : weights) weight = is_reversed ? -weight : weight;
    for (int j = 0; j < width_; ++j) weights.back() -= weights[j] * means_[j];
    return weights;
  }

 private:
  int width_;
  std::vector<double> means_;
  std::vector<feature_node> nodes_;
};

LinearSolution train_linear(const LinearProblem& posed) {
  // Where LIBLINEAR prints can only be set for the whole process.
  static std::once_flag redirected;
  std::call_once(redirected, [] { set_print_string_function(hear); });
  newton_steps = 0;
  current_pulse = &posed.pulse;
  const std::unique_ptr<const Pulse, void (*)(const Pulse*)> listening(
      current_pulse, [](const Pulse*) { current_pulse = nullptr; });
  CentredRows rows(posed.rows);
  const parameter settings = settings_for(posed);
  std::vector<std::vector<Index>> members(std::max<Index>(1, posed.classes));
  for (Index i = 0; i < posed.rows.rows; ++i)
    members[posed.classes > 0 ? static_cast<Index>(posed.targets[i]) : 0].push_back(i);

  Matrix weights(0, posed.rows.columns + 1);
  if (posed.classes == 0)
    weights.append_row(rows.fit(members[0], {posed.targets.begin(), posed.targets.end()}, settings));
  for (Index first = 0; first < posed.classes; ++first) {
    for (Index second = first + 1; second < posed.classes; ++second) {
      posed.pulse();
      auto both = members[first];
      both.insert(both.end(), members[second].begin(), members[second].end());
      std::vector<double> signs(members[first].size(), 1);
      signs.resize(both.size(), -1);
      weights.append_row(rows.fit(both, std::move(signs), settings));
    }
  }
  constexpr Index kLimit = 1000;
  return {std::move(weights), newton_steps < kLimit};
}

}  // namespace
}  // namespace hetra::modules

extern "C" HETRA_API hetra::modules::TrainLinear* const hetra_module = hetra::modules::train_linear;
