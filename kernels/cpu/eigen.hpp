#pragma once

// Eigen's shortcut for tiny products rounds differently as the result's address happens to be aligned.
#define EIGEN_GEMM_TO_COEFFBASED_THRESHOLD 0

// GCC takes the undefined lanes of Eigen's AVX-512 intrinsics for uninitialised values.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#pragma GCC diagnostic ignored "-Wuninitialized"
#include <Eigen/Core>
#pragma GCC diagnostic pop

#include "shared/rows.hpp"

namespace hetra::backend::cpu {

using Dense = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using DenseMap = Eigen::Map<Dense>;
using ConstDenseMap = Eigen::Map<const Dense>;

}  // namespace hetra::backend::cpu
