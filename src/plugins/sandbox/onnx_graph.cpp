#include "plugins/sandbox/onnx_graph.hpp"

#include <algorithm>
#include <map>
#include <protozero/pbf_reader.hpp>

namespace hetra::io {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

// The fields' numbers in onnx.proto.
constexpr unsigned kModelGraph = 7;
constexpr unsigned kGraphNode = 1;
constexpr unsigned kGraphInitializer = 5;
constexpr unsigned kTensorShape = 1;
constexpr unsigned kTensorName = 8;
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

}  // namespace

GraphFacts read_graph(std::string_view bytes) {
  GraphFacts facts{.rows_held = rows_held(text(bytes, kModelGraph))};
  for (const std::string_view node : parts(text(bytes, kModelGraph), kGraphNode)) {
    const std::string_view type = text(node, kNodeType);
    facts.treats_blanks |= type == "Imputer" || type == "IsNaN";
    // skl2onnx gives every regressor's output this name, also where it builds one from plain operators.
    facts.is_regression |= type.ends_with("Regressor") || text(node, kNodeOutput) == "variable";
    for (const std::string_view attribute : parts(node, kNodeAttribute)) {
      const std::string_view name = text(attribute, kAttributeName);
      if (name.starts_with("classlabels_")) facts.classes = values_of(attribute);
      if (name == "cats_strings" || name == "keys_strings")
        facts.vocabularies.push_back(values_of(attribute));
      if (name == "nodes_missing_value_tracks_true")
        facts.treats_blanks |= std::ranges::count(values_of(attribute), "1") > 0;
    }
  }
  return facts;
}

}  // namespace hetra::io
