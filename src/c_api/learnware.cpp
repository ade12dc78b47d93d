#include <algorithm>
#include <cmath>

#include "c_api/support.hpp"
#include "hetra/io/market_file.hpp"
#include "hetra/io/spec_file.hpp"
#include "jobs/reuse.hpp"
#include "jobs/spec.hpp"

using namespace hetra;
using namespace hetra::c;
using jobs::OptionText;

struct hetra_spec {
  learnware::Spec value;
  double mmd2 = NAN;
};

struct hetra_market {
  std::unique_ptr<io::MarketReader> file;  ///< from which models are loaded when they are needed
  std::vector<learnware::Learnware> learnwares;

  void add(const char* name, learnware::Spec spec, std::shared_ptr<const learnware::Model> model) {
    if (std::ranges::count(learnwares, present(name, "the name"), &learnware::Learnware::name) > 0)
      throw DataError(std::string("the market has a learnware named '").append(name).append("' already"));
    learnwares.push_back({name, std::move(spec), std::move(model)});
  }
};

struct hetra_matches {
  learnware::Recommendation value;
  std::vector<std::string> names, classes;
};

hetra_status hetra_spec_create(hetra_context* context, hetra_view rows, const char* const* columns,
                               const char* options, hetra_spec** spec) {
  return created(spec, [&] {
    return present(context, "the context")->ranks().together([&] {
      auto result = learnware::create_spec(context->get(),
                                           {strings(columns, rows.columns, "the columns"), from_c(rows)},
                                           jobs::spec_options(OptionText(options)));
      return hetra_spec{std::move(result.spec), result.mmd2};
    });
  });
}

hetra_status hetra_spec_load(const char* path, hetra_spec** spec) {
  return created(spec, [&] { return hetra_spec{io::load_spec(present(path, "the path"))}; });
}

hetra_status hetra_spec_save(const hetra_spec* spec, const char* path) {
  return guarded(
      [&] { io::save_spec(present(spec, "the specification")->value, present(path, "the path")); });
}

hetra_view hetra_spec_points(const hetra_spec* spec) {
  return spec != nullptr ? to_c(spec->value.points) : hetra_view{};
}

hetra_view hetra_spec_weights(const hetra_spec* spec) {
  return spec != nullptr ? to_c(spec->value.weights) : hetra_view{};
}

double hetra_spec_gamma(const hetra_spec* spec) { return spec != nullptr ? spec->value.gamma : NAN; }
double hetra_spec_mmd2(const hetra_spec* spec) { return spec != nullptr ? spec->mmd2 : NAN; }

hetra_status hetra_spec_compare(hetra_context* context, const hetra_spec* first, const hetra_spec* second,
                                const char* options, double* mmd2) {
  return guarded([&] {
    bool blends = false;
    OptionText text(options);
    text.read("blend-kernels", blends);
    text.finish();
    *present(mmd2, "the place for the result") =
        learnware::compare(present(context, "the context")->get(), present(first, "a specification")->value,
                           present(second, "a specification")->value,
                           blends ? learnware::Kernels::Blend : learnware::Kernels::MustAgree)
            .mmd2;
  });
}

void hetra_spec_destroy(hetra_spec* spec) { delete spec; }

hetra_status hetra_market_create(const char* path, hetra_market** market) {
  return created(market, [&] {
    if (path == nullptr) return hetra_market{};
    auto file = std::make_unique<io::MarketReader>(path);
    auto learnwares = file->learnwares();
    return hetra_market{std::move(file), std::move(learnwares)};
  });
}

hetra_status hetra_market_add_file(hetra_market* market, const char* name, const hetra_spec* spec,
                                   const char* model_path) {
  return guarded([&] {
    const learnware::Spec& described = present(spec, "the specification")->value;
    auto opened = io::open_model(io::load_model(present(model_path, "the path")), described.columns);
    present(market, "the market")
        ->add(name, learnware::with_columns(described, opened.inputs), std::move(opened.model));
  });
}

hetra_status hetra_market_add_function(hetra_market* market, const char* name, const hetra_spec* spec,
                                       hetra_model model, void* user, const char* const* classes,
                                       int64_t class_count) {
  return guarded([&] {
    const auto predict = [function = present(model, "the model"), user,
                          labels = strings(classes, class_count, "the classes")](MatrixView rows) {
      learnware::Answers answers{labels, std::vector<double>(rows.rows)};
      const hetra_view view = to_c(rows);
      if (const int status = function(&view, answers.values.data(), user); status != 0)
        throw DataError("the model's function returned " + std::to_string(status));
      return answers;
    };
    present(market, "the market")
        ->add(name, present(spec, "the specification")->value,
              std::make_shared<learnware::Callback>(predict));
  });
}

void hetra_market_destroy(hetra_market* market) { delete market; }

hetra_status hetra_search(hetra_context* context, const hetra_market* market, const hetra_spec* need,
                          const char* options, hetra_matches** matches) {
  return created(matches, [&] {
    learnware::SearchOptions search;
    OptionText text(options);
    jobs::read_search_options(text, search);
    text.finish();
    hetra_matches found{learnware::search(present(context, "the context")->get(),
                                          present(market, "the market")->learnwares,
                                          present(need, "the specification")->value, search)};
    for (const auto& match : found.value.matches)
      found.names.push_back(market->learnwares[match.learnware].name);
    return found;
  });
}

int hetra_matches_fit(const hetra_matches* matches) {
  return static_cast<int>(matches != nullptr && matches->value.match);
}

const char* hetra_matches_reason(const hetra_matches* matches) {
  return matches != nullptr ? matches->value.reason.c_str() : nullptr;
}

int64_t hetra_matches_size(const hetra_matches* matches) {
  return matches != nullptr ? std::ssize(matches->names) : 0;
}

const char* hetra_matches_name(const hetra_matches* matches, int64_t match) {
  return matches != nullptr ? text_at(matches->names, match) : nullptr;
}

double hetra_matches_weight(const hetra_matches* matches, int64_t match) {
  return hetra_matches_name(matches, match) != nullptr ? matches->value.matches[match].weight : NAN;
}

const char* hetra_matches_class(const hetra_matches* matches, int64_t number) {
  return matches != nullptr ? text_at(matches->classes, number) : nullptr;
}

void hetra_matches_destroy(hetra_matches* matches) { delete matches; }

hetra_status hetra_reuse(hetra_context* context, hetra_market* market, hetra_matches* matches,
                         hetra_view rows, const char* const* columns, const char* options, double* values,
                         int64_t* match, int* covered) {
  return guarded([&] {
    jobs::ReuseSettings reuse;
    OptionText text(options);
    reuse.read(text);
    text.finish();
    auto& learnwares = present(market, "the market")->learnwares;
    const auto& found = present(matches, "the matches")->value.matches;
    for (std::size_t m = 0; m < found.size(); ++m) {
      if (found[m].learnware >= std::ssize(learnwares) ||
          learnwares[found[m].learnware].name != matches->names[m])
        throw InvalidArgument("the matches are from another market");
      if (!learnwares[found[m].learnware].model) market->file->load_model(learnwares[found[m].learnware]);
    }
    present(values, "the values");
    const Context& started = present(context, "the context")->get();
    auto result =
        learnware::reuse(started, learnwares, matches->value,
                         {strings(columns, rows.columns, "the columns"), from_c(rows)}, reuse.options);
    for (Index i = 0; i < rows.rows; ++i) {
      const learnware::Prediction& row = result.predictions[i];
      values[i] = row.label >= 0 ? static_cast<double>(row.label) : row.value;
      if (match != nullptr)
        match[i] = std::ranges::find(found, row.learnware, &learnware::Match::learnware) - found.begin();
      if (covered != nullptr) covered[i] = static_cast<int>(row.covered);
    }
    matches->classes = std::move(result.classes);
  });
}
