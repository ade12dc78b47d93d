// What an ONNX file says about its graph, and ONNX Runtime does not pass on.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hetra::io {

struct GraphFacts {
  std::vector<std::string> classes;  ///< that its first output can name, in the order of its probabilities
  std::vector<std::vector<std::string>> vocabularies;  ///< the texts that each encoder knows
  bool treats_blanks = false;  ///< it has an imputer, or trees with a branch for blanks
  bool is_regression = false;
  std::string last_operator;   ///< that computes its first output, apart from changes of shape and type
  std::int64_t rows_held = 0;  ///< support vectors, and stored rows that inputs are compared with one by one
};

GraphFacts read_graph(std::string_view bytes);

}  // namespace hetra::io
