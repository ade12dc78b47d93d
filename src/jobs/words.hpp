// How the command line, C and Python spell the choices in options.
#pragma once

#include <map>
#include <string>

#include "hetra/io/features.hpp"
#include "hetra/io/regression.hpp"
#include "hetra/reuse.hpp"

namespace hetra::words {

template <class Value>
using Words = std::map<std::string, Value>;

inline const Words<Device> kDevices{{"auto", Device::Auto}, {"cpu", Device::Cpu}, {"cuda", Device::Cuda}};

inline const Words<bool> kIsPairwise{{"mixture", false}, {"pairwise", true}};
inline const Words<diffs::Covariance> kCovariances{{"auto", diffs::Covariance::Auto},
                                                   {"isotropic", diffs::Covariance::Isotropic},
                                                   {"diagonal", diffs::Covariance::Diagonal},
                                                   {"unstructured", diffs::Covariance::Unstructured}};
inline const Words<diffs::Correction> kCorrections{{"none", diffs::Correction::None},
                                                   {"bonferroni", diffs::Correction::Bonferroni}};
inline const Words<diffs::Level> kLevels{{"domain", diffs::Level::Domain},
                                         {"subgroup", diffs::Level::Subgroup},
                                         {"population", diffs::Level::Population}};
inline const Words<io::Intercept> kIntercepts{
    {"varying", io::Intercept::Varying}, {"global", io::Intercept::Global}, {"none", io::Intercept::None}};

inline const Words<bool> kUsesSubspace{{"mixture", false}, {"subspace", true}};
inline const Words<learnware::Scaling> kScalings{{"auto", learnware::Scaling::Auto},
                                                 {"none", learnware::Scaling::None}};
inline const Words<learnware::Weights> kWeights{{"nonnegative", learnware::Weights::Nonnegative},
                                                {"simplex", learnware::Weights::Simplex}};
inline const Words<learnware::Precision> kPrecisions{{"float64", learnware::Precision::Double},
                                                     {"float32", learnware::Precision::Single}};
inline const Words<io::Task> kTasks{{"auto", io::Task::Auto},
                                    {"classification", io::Task::Classification},
                                    {"regression", io::Task::Regression}};
inline const Words<learnware::Combination> kCombinations{
    {"auto", learnware::Combination::Auto},       {"route", learnware::Combination::Route},
    {"average", learnware::Combination::Average}, {"vote", learnware::Combination::Vote},
    {"prune", learnware::Combination::Prune},     {"stack", learnware::Combination::Stack}};

}  // namespace hetra::words
