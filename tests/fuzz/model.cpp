#include "hetra/io/checking.hpp"
#include "hetra/io/market_file.hpp"
#include "hetra/io/model_file.hpp"
#include "hetra/io/parts.hpp"
#include "hetra/io/predictor_file.hpp"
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
  fuzz::try_file(bytes, size, [](const Context& context, const std::string& path) {
    const auto saved = io::load_predictor(path);
    const io::MarketReader bundle(io::MarketBytes{saved.bundle});
    auto learnwares = bundle.learnwares();
    for (auto& each : learnwares) {
      if (!each.donor) bundle.load_model(each);
    }
    const learnware::Predictor& predictor = saved.predictor;
    learnware::predict(context, learnwares, saved.recommendation, predictor,
                       {predictor.columns, Matrix(2, std::ssize(predictor.columns)), predictor.categories},
                       {true});
  });
  fuzz::try_file(bytes, size, [](const Context& context, const std::string& path) {
    io::RegressionData part = io::load_part(path);
    io::pool(context, part, io::load_part(path), path);
    io::withhold_small_domains(part, 5);
    io::prepare_fit(context, part);
  });
  return fuzz::try_file(bytes, size, [](const Context& context, const std::string& path) {
    const io::RegressionModel stored = io::load_regression(path);
    diffs::Predictor predictor(stored.model);
    const diffs::Model& model = predictor.model();
    if (stored.design.domain == "id") {
      io::residuals_of(context, io::TableReader("tests/python/lme4/wards.csv"), stored.design, predictor,
                       {2});
      return;
    }
    predictor.predict(model.domains.empty() ? "" : model.domains[0],
                      std::vector<double>(model.terms.size(), 1));
    io::predict_table(io::TableReader("tests/formats/diffs-3.csv"), stored.design, predictor, true,
                      [](const auto& /*row*/) {});
  });
}
