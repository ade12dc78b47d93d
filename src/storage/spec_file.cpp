#include "hetra/io/spec_file.hpp"

#include <bit>

#include "files/input_file.hpp"
#include "hetra/io/output_file.hpp"
#include "storage/json.hpp"
#include "storage/spec_formats.hpp"

namespace hetra::io {
namespace {

using learnware::Spec;

constexpr std::string_view kSpecFormat = "hetra-spec";
constexpr int kSpecVersion = 3;
constexpr std::string_view kPeerType = "RKMETableSpecification";
// What the Python package assumes for a specification without one.
constexpr double kPeerGamma = 0.1;

static_assert(std::endian::native == std::endian::little, "packed specifications are little-endian");

Json names_and_kernel(const Spec& spec) {
  spec.validate();
  Json json{{"format", kSpecFormat},
            {"version", kSpecVersion},
            {"type", kPeerType},
            {"columns", spec.columns},
            {"categories", spec.categories},
            {"num_points", spec.rows},
            {"gamma", spec.gamma},
            {"units", spec.units},
            {"partial_categories", spec.partial_categories}};
  if (spec.has_blanks) json["has_blanks"] = *spec.has_blanks;
  if (spec.guarantee)
    json["privacy"] = {{"epsilon", spec.guarantee->epsilon}, {"delta", spec.guarantee->delta}};
  return json;
}

Spec read_names_and_kernel(const Json& json) {
  if (json.contains("format")) require_format(json, kSpecFormat, kSpecVersion);
  // The package's image and text specifications have the same keys, and other kernels or features.
  const auto type = json.value("type", std::string(kPeerType));
  if (type != kPeerType) throw DataError(fmt::format("its type is '{}', not '{}'", type, kPeerType));
  Spec spec;
  spec.columns = json.value("columns", spec.columns);
  spec.categories = json.value("categories", spec.categories);
  spec.units = json.value("units", spec.units);
  spec.partial_categories = json.value("partial_categories", spec.partial_categories);
  if (json.contains("has_blanks")) spec.has_blanks = json["has_blanks"].get<bool>();
  if (json.contains("privacy"))
    spec.guarantee = {json["privacy"].at("epsilon").get<double>(), json["privacy"].at("delta").get<double>()};
  spec.gamma = json.value("gamma", kPeerGamma);
  if (json.contains("num_points") && !json["num_points"].is_null()) json["num_points"].get_to(spec.rows);
  return spec;
}

Spec spec_from_json(const Json& json) {
  Spec spec = read_names_and_kernel(json);
  spec.points = rows_from_json(json.at("z"));
  json.at("beta").get_to(spec.weights);
  spec.scale = json.value("scale", std::vector<double>(spec.points.columns(), 1));
  spec.deviation = json.value("deviation", std::vector<double>(spec.points.columns(), 0));
  spec.support = json.value("support", spec.support);
  spec.spread = json.value("spread", spec.spread);
  spec.breadth = json.value("breadth", spec.breadth);
  spec.validate();
  return spec;
}

/// Every array but the points, in the order in which they are packed.
template <class AnySpec, class Visit>
void for_each_array(AnySpec& spec, const Visit& visit) {
  visit("beta", spec.weights);
  visit("scale", spec.scale);
  visit("deviation", spec.deviation);
  visit("support", spec.support);
  visit("spread", spec.spread);
  visit("breadth", spec.breadth);
}

}  // namespace

std::string pack_spec(const Spec& spec) {
  Json header = names_and_kernel(spec);
  std::string numbers;
  const auto append = [&](const char* key, const auto& values) {
    header["lengths"][key] = values.size();
    numbers.append(reinterpret_cast<const char*>(values.data()), std::span(values).size_bytes());
  };
  for_each_array(spec, append);
  append("z", std::span(spec.points.data(), spec.points.rows() * spec.points.columns()));
  return dump(header) + "\n" + numbers;
}

Spec unpack_spec(std::string_view bytes, std::string_view source) {
  const std::size_t line_end = bytes.find('\n');
  if (line_end == std::string_view::npos || line_end + 1 == bytes.size())
    return spec_from_bytes(bytes, source);
  return read_document(bytes.substr(0, line_end), source, "specification", [&](const Json& header) {
    Spec spec = read_names_and_kernel(header);
    std::string_view rest = bytes.substr(line_end + 1);
    for_each_array(spec, [&](const char* key, auto& values) {
      const auto length = header.at("lengths").at(key).template get<std::size_t>();
      if (length > rest.size() / sizeof(double)) throw DataError("it is cut off");
      values.resize(length);
      rest.copy(reinterpret_cast<char*>(values.data()), length * sizeof(double));
      rest.remove_prefix(length * sizeof(double));
    });
    if (rest.size() != spec.weights.size() * spec.scale.size() * sizeof(double))
      throw DataError("it is cut off");
    spec.points = Matrix(std::ssize(spec.weights), std::ssize(spec.scale));
    std::copy(rest.begin(), rest.end(), reinterpret_cast<char*>(spec.points.data()));
    spec.validate();
    return spec;
  });
}

Spec spec_from_bytes(std::string_view bytes, std::string_view source) {
  return read_document(bytes, source, "specification", spec_from_json);
}

std::string to_bytes(const Spec& spec) {
  Json json = names_and_kernel(spec);
  for_each_array(spec, [&](const char* key, const auto& values) { json[key] = values; });
  json["z"] = rows_to_json(spec.points);
  return dump(json) + "\n";
}

Spec load_spec(const std::string& path) { return spec_from_bytes(InputFile(path).read_all(), path); }

learnware::Schema load_schema(const std::string& path) {
  return read_document(InputFile(path).read_all(), path, "schema", [](const Json& json) {
    constexpr std::string_view kForm = R"(it must be like {"age": [0, 110], "sex": ["F", "M"]})";
    if (!json.is_object() || json.empty()) throw DataError(std::string(kForm));
    learnware::Schema schema;
    for (const auto& entry : json.items()) {
      const Json& list = entry.value();
      if (!list.is_array() || list.empty())
        throw DataError(fmt::format("'{}' has no list; {}", entry.key(), kForm));
      auto& [numbers, levels] = schema[entry.key()];
      if (std::ranges::all_of(list, &Json::is_number)) {
        list.get_to(numbers);
        std::ranges::sort(numbers);
        continue;
      }
      for (const Json& level : list)
        levels.push_back(level.is_string() ? level.get<std::string>() : level.dump());
      std::ranges::sort(levels);
    }
    return schema;
  });
}

void save_spec(const Spec& spec, const std::string& path) {
  const std::string bytes = to_bytes(spec);
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace hetra::io
