// The tasks that a mixed model repeats at every step of its fit.
#pragma once

#include <concepts>

#include "backend.hpp"

namespace hetra::backend::cpu {

template <class Task, class... Tasks>
concept OneOf = (std::same_as<Task, Tasks> || ...);

template <class Task>
concept RepeatedTask =
    OneOf<Task, PredictRows, ExpandLevels, ExpandLevelsByJets, NuisanceSlopes, EvaluateNodes, AverageNodes,
          CompleteNodes, CoupleUnknowns, CoupleColumns, ReduceColumns, AssembleSchur, CompleteComponents,
          PullCouplings, CompleteLevels, RowVariances, SolveLevels, ReduceScores, SubstituteBack,
          AssembleNeighbours, MultiplySparse, SampleProduct, SumProducts, StepColumns>;

/// The items (i, j) with i from `begin` up to `end`, as the task itself has them.
template <class Task>
void run_alone(const Task& task, Index begin, Index end, Index columns) {
  for (Index i = begin; i < end; ++i) {
    for (Index j = 0; j < columns; ++j) run_item(task, i, j);
  }
}

/// The same, faster.
template <RepeatedTask Task>
void run_repeated(const Task& task, Index begin, Index end, Index columns);

}  // namespace hetra::backend::cpu
