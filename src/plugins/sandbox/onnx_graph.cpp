#include "plugins/sandbox/onnx_graph.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <protozero/pbf_reader.hpp>
#include <span>

namespace hetra::io {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

// The fields' numbers in onnx.proto.
constexpr unsigned kModelGraph = 7;
constexpr unsigned kGraphNode = 1;
constexpr unsigned kGraphInitializer = 5;
constexpr unsigned kGraphOutput = 12;
constexpr unsigned kValueName = 1;
constexpr unsigned kTensorShape = 1;
constexpr unsigned kTensorType = 2;
constexpr unsigned kTensorInt32s = 5;
constexpr unsigned kTensorTexts = 6;
constexpr unsigned kTensorInt64s = 7;
constexpr unsigned kTensorName = 8;
constexpr unsigned kTensorBytes = 9;
constexpr std::int64_t kInt32Type = 6;
constexpr std::int64_t kInt64Type = 7;
constexpr unsigned kNodeInput = 1;
constexpr unsigned kNodeOutput = 2;
constexpr unsigned kNodeType = 4;
constexpr unsigned kNodeAttribute = 5;
constexpr unsigned kAttributeName = 1;
constexpr unsigned kAttributeInteger = 3;
constexpr unsigned kAttributeIntegers = 8;
constexpr unsigned kAttributeTexts = 9;

std::vector<std::string_view> parts(std::string_view message, unsigned field) {
  std::vector<std::string_view> found;
  for (pbf_reader reader(message.data(), message.size());
       reader.next(field, pbf_wire_type::length_delimited);) {
    const auto view = reader.get_view();
    found.emplace_back(view.data(), view.size());
  }
  return found;
}

std::string_view text(std::string_view message, unsigned field) {
  const auto found = parts(message, field);
  return found.empty() ? "" : found[0];
}

std::vector<std::int64_t> integers(std::string_view message, unsigned field) {
  std::vector<std::int64_t> values;
  for (pbf_reader reader(message.data(), message.size()); reader.next(field);) {
    if (reader.wire_type() == pbf_wire_type::varint) {
      values.push_back(reader.get_int64());
    } else if (reader.wire_type() == pbf_wire_type::length_delimited) {
      for (const std::int64_t value : reader.get_packed_int64()) values.push_back(value);
    } else {
      reader.skip();
    }
  }
  return values;
}

/// An attribute's texts, or its integers as text.
std::vector<std::string> values_of(std::string_view attribute) {
  const auto texts = parts(attribute, kAttributeTexts);
  std::vector<std::string> values(texts.begin(), texts.end());
  for (const std::int64_t value : integers(attribute, kAttributeIntegers))
    values.push_back(std::to_string(value));
  return values;
}

std::int64_t support_vectors(std::string_view node) {
  std::int64_t total = 0;
  for (const std::string_view attribute : parts(node, kNodeAttribute)) {
    const std::string_view name = text(attribute, kAttributeName);
    if (name != "n_supports" && name != "vectors_per_class") continue;
    for (const std::int64_t count :
         integers(attribute, name == "n_supports" ? kAttributeInteger : kAttributeIntegers))
      total += std::clamp<std::int64_t>(count, 0, INT32_MAX);
  }
  return total;
}

/// A kernel machine counts its support vectors. Nearest neighbours and Gaussian processes keep their rows as
/// a constant matrix, and take distances to it by Scan or CDist.
std::int64_t rows_held(std::string_view graph) {
  std::map<std::string_view, std::int64_t> matrices;
  for (const std::string_view tensor : parts(graph, kGraphInitializer)) {
    if (const auto shape = integers(tensor, kTensorShape); shape.size() == 2)
      matrices[text(tensor, kTensorName)] = shape[0];
  }
  std::int64_t most = 0;
  for (const std::string_view node : parts(graph, kGraphNode)) {
    const std::string_view type = text(node, kNodeType);
    for (const std::string_view input : parts(node, kNodeInput)) {
      if ((type == "Scan" || type == "CDist") && matrices.contains(input))
        most = std::max(most, matrices[input]);
    }
    // A Gaussian process first divides its rows by the length scale.
    if (const auto first = matrices.find(text(node, kNodeInput));
        first != matrices.end() && (type == "Div" || type == "Cast" || type == "Identity"))
      matrices[text(node, kNodeOutput)] = first->second;
    most = std::max(most, support_vectors(node));
  }
  return most;
}

/// A constant's texts, or its integers as text; none for any other.
std::vector<std::string> labels_of(std::string_view tensor) {
  const auto texts = parts(tensor, kTensorTexts);
  std::vector<std::string> labels(texts.begin(), texts.end());
  const auto type = integers(tensor, kTensorType);
  const bool is_long = type == std::vector{kInt64Type};
  if (!is_long && type != std::vector{kInt32Type}) return labels;
  for (const std::int64_t value : integers(tensor, is_long ? kTensorInt64s : kTensorInt32s))
    labels.push_back(std::to_string(value));
  const std::size_t size = is_long ? 8 : 4;
  for (auto bytes = text(tensor, kTensorBytes); bytes.size() >= size; bytes.remove_prefix(size)) {
    std::int64_t wide = 0;
    std::int32_t narrow = 0;
    std::memcpy(is_long ? static_cast<void*>(&wide) : &narrow, bytes.data(), size);
    labels.push_back(std::to_string(wide + narrow));
  }
  return labels;
}

/// The node that computes a value, past those that only change its shape or type; empty for a constant.
std::string_view source_of(std::string_view& value, std::span<const std::string_view> nodes) {
  constexpr std::array<std::string_view, 6> kNeutral{"Cast",    "Flatten", "Identity",
                                                     "Reshape", "Squeeze", "Unsqueeze"};
  // A node's inputs come from earlier ones.
  for (std::size_t k = nodes.size(); k-- > 0;) {
    if (std::ranges::count(parts(nodes[k], kNodeOutput), value) == 0) continue;
    if (std::ranges::count(kNeutral, text(nodes[k], kNodeType)) == 0) return nodes[k];
    value = text(nodes[k], kNodeInput);
  }
  return {};
}

/// An ensemble's members have classes of their own, 0, 1, ..., so only the node that gives the label counts.
/// It is a classifier, or picks from a constant list.
void read_output(std::string_view graph, GraphFacts& facts) {
  const auto nodes = parts(graph, kGraphNode);
  std::string_view value = text(text(graph, kGraphOutput), kValueName);
  const std::string_view last = source_of(value, nodes);
  facts.last_operator = text(last, kNodeType);
  for (const std::string_view attribute : parts(last, kNodeAttribute)) {
    if (text(attribute, kAttributeName).starts_with("classlabels_")) facts.classes = values_of(attribute);
  }
  if (facts.last_operator != "ArrayFeatureExtractor" && facts.last_operator != "Gather") return;
  value = text(last, kNodeInput);
  if (const std::string_view picked = source_of(value, nodes); text(picked, kNodeType) == "Softmax")
    facts.last_operator = "Softmax";
  for (const std::string_view tensor : parts(graph, kGraphInitializer)) {
    if (text(tensor, kTensorName) == value) facts.classes = labels_of(tensor);
  }
}

}  // namespace

GraphFacts read_graph(std::string_view bytes) {
  GraphFacts facts{.rows_held = rows_held(text(bytes, kModelGraph))};
  for (const std::string_view node : parts(text(bytes, kModelGraph), kGraphNode)) {
    const std::string_view type = text(node, kNodeType);
    facts.treats_blanks |= type == "Imputer" || type == "IsNaN";
    const std::string_view output = text(node, kNodeOutput);
    // skl2onnx gives every regressor's output one of these names, also where it builds one from plain
    // operators.
    facts.is_regression |= type.ends_with("Regressor") || output == "variable" || output == "GPmean";
    for (const std::string_view attribute : parts(node, kNodeAttribute)) {
      const std::string_view name = text(attribute, kAttributeName);
      if (name == "cats_strings" || name == "keys_strings")
        facts.vocabularies.push_back(values_of(attribute));
      if (name == "nodes_missing_value_tracks_true")
        facts.treats_blanks |= std::ranges::count(values_of(attribute), "1") > 0;
    }
  }
  read_output(text(bytes, kModelGraph), facts);
  return facts;
}

}  // namespace hetra::io
