// A DiffS fit, for programs and for people.
#pragma once

#include "cli/output.hpp"
#include "hetra/io/regression.hpp"

namespace hetra::cli {

struct FitResult {
  const io::RegressionData& data;
  const diffs::Fit& fit;
  const std::vector<std::string>& domains;
  Index rows;
  std::string method;
  std::vector<std::string> aliased;
};

Json fit_json(const FitResult& result);
std::string fit_text(const FitResult& result);

}  // namespace hetra::cli
