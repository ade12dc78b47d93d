#include <algorithm>
#include <cmath>
#include <deque>

#include "frontends/c/handles.hpp"
#include "jobs/market/reuse.hpp"
#include "jobs/market/train.hpp"

using namespace hetra;
using namespace hetra::c;

struct hetra_market {
  std::shared_ptr<jobs::Market> value;
};

struct hetra_matches {
  jobs::Matching value;
  hetra_result result;
  // A deque keeps the texts that were handed out in place.
  std::deque<std::string> names;
  std::vector<double> weights;
  std::vector<std::string> classes;

  /// Takes over the weights. A learnware keeps its place, and a new one goes last.
  void list(const jobs::Matching& matching) {
    std::ranges::fill(weights, 0);
    for (const auto& match : matching.found.matches) {
      const Index place = place_of(matching.name_of(match.learnware));
      if (place == std::ssize(names)) names.push_back(matching.name_of(match.learnware));
      weights.resize(names.size());
      weights[place] = match.weight;
    }
  }
  [[nodiscard]] Index place_of(const std::string& name) const {
    return std::ranges::find(names, name) - names.begin();
  }
};

namespace {

hetra_result with_predictions(const jobs::Reused& job) {
  hetra_result result(job.result());
  result.classes = job.found.classes;
  for (const auto& learnware : *job.matching.learnwares) result.sources.push_back(learnware.name);
  const Matrix& doubt = job.doubt.values;
  result.values = Matrix(std::ssize(job.found.predictions), 2 + doubt.columns());
  for (Index i = 0; i < result.values.rows(); ++i) {
    const learnware::Prediction& row = job.found.predictions[i];
    result.values(i, 0) = row.label < 0 ? row.value : NAN;
    result.values(i, 1) = row.covered ? 1 : 0;
    for (Index j = 0; j < doubt.columns(); ++j) result.values(i, 2 + j) = doubt(i, j);
    result.class_of.push_back(row.label);
    result.source_of.push_back(row.learnware);
  }
  return result;
}

}  // namespace

hetra_status hetra_train(const hetra_table* table, const char* model_path, const char* options,
                         hetra_result** result) {
  return created(result, [&] {
    present(model_path, "the path");
    const auto trained = jobs::train(Context({.device = Device::Cpu}), present(table, "the table")->input(),
                                     settings_from<jobs::TrainSettings>(options));
    io::save_model(trained.file, model_path);
    return hetra_result(trained.result());
  });
}

hetra_status hetra_market_store(hetra_context* context, const char* path, const hetra_spec* spec,
                                const char* model_path, const char* options) {
  return guarded([&] {
    present(context, "the context")->stored.reset();
    const auto settings = settings_from<jobs::AddSettings>(options);
    context->stored = std::make_shared<hetra_result>(
        jobs::Market(present(path, "the path"))
            .add(context->get(), present(spec, "the specification")->value,
                 io::load_model(present(model_path, "the model's path")), settings));
  });
}

const hetra_result* hetra_market_store_result(const hetra_context* context) {
  return context != nullptr ? context->stored.get() : nullptr;
}

hetra_status hetra_market_remove(const char* path, const char* name) {
  return guarded([&] { jobs::Market(present(path, "the path")).remove(present(name, "the name")); });
}

hetra_status hetra_market_create(const char* path, hetra_market** market) {
  return created(market, [&] {
    hetra_market opened{path != nullptr ? std::make_shared<jobs::Market>(path)
                                        : std::make_shared<jobs::Market>(io::MarketBytes())};
    // A search's matches can predict, so a server must send their bundle with it.
    if (opened.value->is_served()) {
      opened.value->frozen();
    } else {
      opened.value->stock();
    }
    return opened;
  });
}

hetra_status hetra_market_list(const hetra_market* market, const char* options, hetra_result** result) {
  return created(result, [&] {
    return hetra_result(
        present(market, "the market")->value->list(settings_from<jobs::ListSettings>(options)));
  });
}

hetra_status hetra_market_add_file(hetra_market* market, const char* name, const hetra_spec* spec,
                                   const char* model_path) {
  return guarded([&] {
    // It passes the checks of a stored model, in a market of its own. No one else can read its rows there.
    jobs::Market own((io::MarketBytes()));
    jobs::AddSettings settings;
    settings.listing.name = present(name, "the name");
    settings.details.allows_rows = true;
    own.add(Context({.device = Device::Cpu}), present(spec, "the specification")->value,
            io::load_model(present(model_path, "the path")), settings);
    learnware::Learnware added = own.stock().front()->learnware;

    own.stored().load_model(added);
    added.version = 0;
    present(market, "the market")->value->attach(std::move(added));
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
        ->value->attach({present(name, "the name"), present(spec, "the specification")->value,
                         std::make_shared<learnware::Callback>(predict)});
  });
}

void hetra_market_destroy(hetra_market* market) { delete market; }

hetra_status hetra_search(hetra_context* context, const hetra_market* market, const hetra_spec* user_spec,
                          const char* options, hetra_matches** matches) {
  return created(matches, [&] {
    const auto settings = settings_from<jobs::SearchSettings>(options);
    const auto matching =
        jobs::search(present(context, "the context")->get(), present(market, "the market")->value,
                     present(user_spec, "the specification")->value, settings);
    hetra_matches found{matching, hetra_result(matching.result())};
    found.list(matching);
    return found;
  });
}

int hetra_matches_fit(const hetra_matches* matches) {
  return static_cast<int>(matches != nullptr && matches->value.found.match);
}

const char* hetra_matches_reason(const hetra_matches* matches) {
  return matches != nullptr ? matches->value.found.reason.c_str() : nullptr;
}

int64_t hetra_matches_size(const hetra_matches* matches) {
  return matches != nullptr ? std::ssize(matches->names) : 0;
}

const char* hetra_matches_name(const hetra_matches* matches, int64_t match) {
  return match >= 0 && match < hetra_matches_size(matches) ? matches->names[match].c_str() : nullptr;
}

double hetra_matches_weight(const hetra_matches* matches, int64_t match) {
  return hetra_matches_name(matches, match) != nullptr ? matches->weights[match] : NAN;
}

const char* hetra_matches_class(const hetra_matches* matches, int64_t number) {
  return matches != nullptr ? text_at(matches->classes, number) : nullptr;
}

const hetra_result* hetra_matches_result(const hetra_matches* matches) {
  return matches != nullptr ? &matches->result : nullptr;
}

hetra_status hetra_matches_write_bundle(const hetra_matches* matches, const char* path) {
  return guarded([&] {
    jobs::Matching matching = present(matches, "the matches")->value;
    if (!matching.write_bundle(present(path, "the path"))) throw DataError(matching.notes.back().text);
  });
}

void hetra_matches_destroy(hetra_matches* matches) { delete matches; }

hetra_status hetra_reuse(hetra_context* context, hetra_market* market, hetra_matches* matches,
                         hetra_view rows, const char* const* columns, const char* options, double* values,
                         int64_t* match, int* covered) {
  return guarded([&] {
    const auto settings = settings_from<jobs::CombiningSettings>(options);
    jobs::Matching matching = present(matches, "the matches")->value;
    // Another handle may hold the same learnwares with other models.
    matching.move_to(present(market, "the market")->value);
    present(values, "the values");
    auto result =
        jobs::reuse_matches(present(context, "the context")->get(), matching,
                            {strings(columns, rows.columns, "the columns"), from_c(rows)}, settings.reuse);
    matches->list(matching);
    if (!result.left_out.empty()) matches->result = hetra_result(matching.result());
    for (Index i = 0; i < rows.rows; ++i) {
      const learnware::Prediction& row = result.predictions[i];
      values[i] = row.label >= 0 ? static_cast<double>(row.label) : row.value;
      if (match != nullptr) match[i] = matches->place_of(matching.name_of(row.learnware));
      if (covered != nullptr) covered[i] = static_cast<int>(row.covered);
    }
    matches->classes = std::move(result.classes);
  });
}

hetra_status hetra_reuse_table(hetra_context* context, hetra_market* market, const hetra_table* table,
                               const hetra_table* labelled, const char* options, hetra_result** result) {
  return created(result, [&] {
    return with_predictions(
        jobs::reuse_table(present(context, "the context")->get(), present(market, "the market")->value,
                          present(table, "the table")->input(), OptionalInput(labelled).get(),
                          settings_from<jobs::ReuseSettings>(options)));
  });
}

hetra_status hetra_predict_table(hetra_context* context, const char* predictor_path, const hetra_table* table,
                                 const char* options, hetra_result** result) {
  return created(result, [&] {
    const auto settings = settings_from<jobs::ApplySettings>(options);
    const std::string path = present(predictor_path, "the predictor's path");
    return with_predictions(jobs::apply_predictor(present(context, "the context")->get(),
                                                  io::load_predictor(path),
                                                  present(table, "the table")->input(), settings, path));
  });
}
