#include "hetra/io/model_file.hpp"
#include "hetra/io/regression.hpp"
#include "input.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace hetra;
  fuzz::try_file(bytes, size, [](const Context& context, const std::string& path) {
    const auto opened = io::open_model(io::load_model(path), std::vector<std::string>{"x", "y", "z"});
    Matrix rows(2, std::ssize(opened.inputs));
    rows(1, 0) = 1e3;
    learnware::checked_answers(context, *opened.model, rows);
  });
  return fuzz::try_file(bytes, size, [](const Context& /*context*/, const std::string& path) {
    diffs::Predictor predictor(io::load_regression(path).model);
    const diffs::Model& model = predictor.model();
    predictor.predict(model.domains.empty() ? "" : model.domains[0],
                      std::vector<double>(model.terms.size(), 1));
  });
}
