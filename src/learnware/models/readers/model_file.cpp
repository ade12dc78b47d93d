#include "files/input_file.hpp"
#include "hetra/io/output_file.hpp"
#include "learnware/models/readers/binding.hpp"
#include "storage/json.hpp"

namespace hetra::io {
namespace {

std::string format_of(std::string_view bytes) {
  if (bytes.starts_with("svm_type")) return "libsvm";
  // An ONNX file starts with its version, which is field 1 of a protocol buffer.
  if (bytes.starts_with('\x08')) return "onnx";
  if (bytes.starts_with("tree\n") || bytes.starts_with("tree\r\n")) return "lightgbm";
  const std::size_t start = bytes.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (start != std::string_view::npos && bytes[start] == '{') {
    if (is_xgboost(bytes)) return "xgboost";
    const Json json = parse_json(bytes);
    if (json.contains("tree_info"))
      throw DataError("it is from LightGBM's dump_model, which LightGBM cannot load; use save_model");
    return json.at("format").get<std::string>();
  }
  if (bytes.starts_with('\x80') || bytes.starts_with("PK"))
    throw DataError("it is a pickle or an archive, which would run code; convert the model to ONNX");
  throw DataError(
      "it is not from hetra train, nor ONNX, LIBSVM, LightGBM's text, or XGBoost's JSON or UBJSON");
}

bool takes_blanks(const learnware::SvmParameters& /*svm*/) { return false; }
bool takes_blanks(const learnware::ForestParameters& forest) { return forest.takes_blanks; }
Index rows_in(const learnware::SvmParameters& svm) { return svm.support_vectors.rows(); }
Index rows_in(const learnware::ForestParameters& /*forest*/) { return 0; }

template <class Model>
RawModel with_own_names(Model read) {
  const auto model = std::make_shared<Model>(std::move(read));
  RawModel raw{
      .model = model, .target = model->parameters().target, .rows_held = rows_in(model->parameters())};
  for (const std::string& name : model->parameters().columns)
    raw.inputs.push_back({.name = name, .blank = takes_blanks(model->parameters()) ? Takes::Yes : Takes::No});
  return raw;
}

RawModel read_as(std::string_view bytes, const Reading& reading) {
  if (reading.format == "hetra-svm") return with_own_names(read_hetra_svm(bytes));
  if (reading.format == "hetra-forest") return with_own_names(read_hetra_forest(bytes));
  if (reading.format == "xgboost") return read_xgboost(bytes, reading.rounds);
  if (reading.format == "libsvm") return read_libsvm(bytes, reading.width, reading.first_input);
  throw DataError(fmt::format("its format is '{}'", reading.format));
}

RawModel read_model(const ModelFile& file, const SpecColumns& spec, const ModelOptions& options) {
  const Reading reading{
      file.format,
      options.inputs.empty() ? std::ssize(spec.columns) : std::ssize(spec.expanded(options.inputs)),
      options.rounds, options.output, options.first_input};
  const bool is_confined = file.is_foreign || file.format == "onnx" || file.format == "lightgbm";
  return (is_confined ? read_confined : read_as)(file.bytes, reading);
}

}  // namespace

RawModel read_plain(std::string_view bytes, const Reading& reading) {
  if (const std::string found = format_of(bytes); found != reading.format)
    throw DataError(fmt::format("its format is '{}', not '{}'", found, reading.format));
  return read_as(bytes, reading);
}

ModelFile load_model(const std::string& path) { return model_file(InputFile(path).read_all(), path); }

ModelFile model_file(std::string bytes, const std::string& source) {
  ModelFile file{.bytes = std::move(bytes), .source = source};
  file.format = naming_source(source, "model", [&] { return format_of(file.bytes); });
  return file;
}

void save_model(const ModelFile& file, const std::string& path) {
  OutputFile output(path);
  output.write(file.bytes);
  output.commit();
}

RawModel open_raw(const ModelFile& file, const SpecColumns& spec, const ModelOptions& options) {
  return naming_source(file.source, "model", [&] { return read_model(file, spec, options); });
}

ModelContents contents_of(const ModelFile& file, std::span<const std::string> columns,
                          std::span<const std::string> categories, const ModelOptions& options) {
  const RawModel raw = open_raw(file, {columns, categories}, options);
  ModelContents contents{.target = raw.target, .rows_held = raw.rows_held};
  for (const ModelInput& input : raw.inputs) contents.inputs.push_back(input.name);
  const auto* svm = dynamic_cast<const learnware::Svm*>(raw.model.get());
  if (svm == nullptr || file.format != "hetra-svm") return contents;
  const learnware::SvmParameters& parameters = svm->parameters();
  Matrix& rows = contents.rows = parameters.support_vectors;
  for (Index i = 0; i < rows.rows(); ++i) {
    for (Index j = 0; j < rows.columns(); ++j)
      rows(i, j) = parameters.offset[j] + parameters.scale[j] * rows(i, j);
  }
  return contents;
}

OpenModel open_model(const ModelFile& file, std::span<const std::string> columns,
                     std::span<const std::string> categories, const ModelOptions& options) {
  const SpecColumns spec{columns, categories};
  return bind_model(open_raw(file, spec, options), file.source, spec, options).open;
}

}  // namespace hetra::io
