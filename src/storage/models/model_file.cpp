#include "files/input_file.hpp"
#include "hetra/io/output_file.hpp"
#include "storage/json.hpp"
#include "storage/models/formats.hpp"

namespace hetra::io {
namespace {

std::string format_of(std::string_view bytes) {
  if (bytes.starts_with("svm_type")) return "libsvm";
  // An ONNX file starts with its version, which is field 1 of a protocol buffer.
  if (bytes.starts_with('\x08')) return "onnx";
  if (bytes.starts_with("{L")) return "xgboost";
  const std::size_t start = bytes.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (start != std::string_view::npos && bytes[start] == '{') {
    const Json json = parse_json(bytes);
    return json.contains("learner") ? "xgboost" : json.at("format").get<std::string>();
  }
  if (bytes.starts_with('\x80') || bytes.starts_with("PK"))
    throw DataError("it is a pickle or an archive, which would run code; convert the model to ONNX");
  throw DataError("it is not from hetra train, nor ONNX, LIBSVM, or XGBoost's JSON or UBJSON");
}

template <class Model>
OpenModel with_own_columns(Model model) {
  auto columns = model.parameters().columns;
  return {std::make_shared<Model>(std::move(model)), std::move(columns)};
}

}  // namespace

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

OpenModel open_model(const ModelFile& file, std::span<const std::string> columns) {
  return naming_source(file.source, "model", [&] {
    if (file.format == "hetra-svm") return with_own_columns(read_hetra_svm(file.bytes));
    if (file.format == "hetra-forest") return with_own_columns(read_hetra_forest(file.bytes));
    if (file.format == "libsvm") return with_own_columns(read_libsvm(file.bytes, columns));
    if (file.format == "xgboost")
      return with_own_columns(learnware::Forest(read_xgboost(file.bytes, columns)));
    if (file.format == "onnx") return read_onnx(file.bytes, columns);
    throw DataError(fmt::format("its format is '{}'", file.format));
  });
}

}  // namespace hetra::io
