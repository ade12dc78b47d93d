#include "jobs/market/market.hpp"
#include "hetra/io/spec_file.hpp"
#include "hetra/io/units.hpp"
#include "hetra/spelling.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace hetra::jobs {

using learnware::Learnware;

namespace {

/// What is not known is null.
void add_details(Json& object, const io::Details& details) {
  const auto known = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  constexpr std::array kTasks{"", "regression", "classification"};
  object["target"] = known(details.target_info.target);
  object["task"] = known(kTasks.at(static_cast<std::size_t>(details.target_info.task)));
  object["classes"] = details.target_info.classes;
  object["target_unit"] = known(details.target_info.unit);
  object["licence"] = known(details.licence);
  object["rows_held"] = details.rows_held ? Json(*details.rows_held) : Json();
}

/// A model that this build cannot open is still listed. `market check` names the cause.
std::optional<Index> rows_held(const io::MarketReader& market, const std::string& name) try {
  return market.rows_held(name);
} catch (const DataError&) {
  return std::nullopt;
}

}  // namespace

void ListSettings::declare(Options& options) {
  options.recording(given, [&] {
    options.add("tag", filter.tags, "Only learnwares with all such tags");
    options.add("name", filter.names, "Only learnwares with one such name, which may be a pattern");
  });
}

void AddSettings::declare(Options& options) {
  options.recording(given, [&] { declare_each(options); });
}

void AddSettings::declare_each(Options& options) {
  options.add("name", listing.name, "The learnware's name").is_required = true;
  columns.declare(options);
  options.add("tag", listing.tags, "A tag to find it by");
  options.add("description", listing.description, "What the model is for");
  options.add("replace", replaces, "Replace a learnware of the same name");
  options.add("allow-rows", details.allows_rows,
              "Add a model that is made of training rows, and so publish those");
  options.add("target", details.target_info.target,
              "What the model predicts, as the market's users will name it");
  options
      .add_columns("classes", details.target_info.classes,
                   "New names for the model's classes, in their sorted order")
      .form = "A,B,...";
  options.add("target-unit", details.target_info.unit, "The unit of a regression's predictions");
  options.add("licence", details.licence, "The terms on which the model may be used, such as CC-BY-4.0");

  io::ModelOptions& model = details.options;
  using enum io::ModelOptions::Rounds;
  options.add_columns("inputs", model.inputs,
                      "The specification's name for each of the model's inputs, in its order");
  options.add_lists("levels", "COL=A,B,...", model.levels,
                    "The levels that the model's codes 0, 1, ... of a category stand for");
  options.add_lists("values", "COL=X,Y,...", model.values,
                    "The values of a column of numbers that the model takes as a category");
  options.add("missing-value", model.missing_value,
              "The value that stood for a missing cell in training; 0 for a sparse matrix");
  options.add_columns("fill", model.filled,
                      "Fill in these columns' blanks, although the model would take them");
  options.add(
      "rounds", model.rounds, {{"auto", Auto}, {"best", Best}, {"all", All}},
      "Which of XGBoost's trees to use after early stopping; auto does as an estimator that saved them");
  using Output = io::ModelOptions::Output;
  options.add("output", model.output,
              {{"auto", Output::Auto},
               {"value", Output::Value},
               {"probability", Output::Probability},
               {"logit", Output::Logit}},
              "What the numbers are that an ONNX graph gives");
  options.add("first-input", model.first_input, "The number of a LIBSVM file's first input: 0 or 1");
}

void AddSettings::validate() {
  details.target_info.is_declared = !details.target_info.target.empty();
  if (!details.target_info.unit.empty()) io::require_unit(details.target_info.unit);
  if (std::isinf(details.options.missing_value.value_or(0)))
    throw InvalidArgument(spelt("missing-value") + " must be finite, or nan");
  if (const int first = details.options.first_input.value_or(0); first != 0 && first != 1)
    throw InvalidArgument(spelt("first-input") + " must be 0 or 1");
}

const io::MarketReader& Market::stored() {
  if (is_served())
    throw InvalidArgument(
        fmt::format("this needs the market's file, which only the server at {} has", name_));
  if (has_changes_) {
    writer_->commit();
    bytes_ = writer_->bytes();
    writer_.reset();
    has_changes_ = false;
  }
  if (!reader_) {
    reader_ = bytes_ ? std::make_unique<io::MarketReader>(io::MarketBytes{*bytes_, name_})
                     : std::make_unique<io::MarketReader>(name_);
  }
  return *reader_;
}

Market& Market::frozen() {
  is_frozen_ = true;
  if (is_served()) return *this;
  stored();
  reader_->freeze();
  return *this;
}

std::shared_ptr<Learnwares> Market::learnwares(const io::Filter& filter) {
  const bool admits_all = filter.tags.empty() && filter.names.empty();
  if (admits_all && all_) return all_;
  auto found = std::make_shared<Learnwares>(stored().learnwares(filter));
  for (const Learnware& learnware : attached_) {
    if (filter.admits(learnware.name, {})) found->push_back(learnware);
  }
  if (admits_all) all_ = found;
  return found;
}

Result Market::list(const ListSettings& settings) {
  if (is_served()) return {answer_in(ask(name_, {"GET", "learnwares", settings.given}), name_), {}};
  auto details = stored().details();
  Json entries = Json::array();
  for (const io::Listing& listing : stored().listings(settings.filter)) {
    entries.push_back({{"name", listing.name},
                       {"columns", source_columns(listing.spec.columns, listing.spec.categories)},
                       {"rows", listing.spec.rows},
                       {"tags", listing.tags},
                       {"description", listing.description},
                       {"units", listing.spec.units}});
    io::Details& own = details[listing.name];
    if (!own.rows_held) own.rows_held = rows_held(stored(), listing.name);
    add_details(entries.back(), own);
  }
  return {{{"learnwares", entries}}, {}};
}

Result Market::add(const Context& context, learnware::Spec spec, const io::ModelFile& model,
                   const AddSettings& settings, const std::string& source) {
  io::Listing listing = settings.listing;
  listing.spec = settings.columns.given_to(std::move(spec), source);
  if (is_served()) {
    Call call{"POST", "learnwares", settings.given, io::to_bytes(listing.spec), model.bytes};
    std::erase_if(call.options.values, [](const auto& option) { return option.first == "columns"; });
    call.options.values.emplace_back("format", model.format);
    const Json object = answer_in(ask(name_, call), name_);
    return {object, notes_in(object)};
  }
  io::Addition added;
  change([&](io::MarketWriter& writer) {
    added = writer.add(context, listing, model, settings.replaces, settings.details);
  });
  Json object{{"name", listing.name}, {"model_format", model.format}, {"inputs", added.spec.columns}};
  add_details(object, added.details);
  add_notes(object, added.notes);
  return {object, added.notes};
}

void Market::remove(const std::string& name) {
  if (is_served()) return static_cast<void>(ask(name_, {"DELETE", "learnwares", {{{"name", name}}}}));
  change([&](io::MarketWriter& writer) { writer.remove(name); });
}

void Market::change(const std::function<void(io::MarketWriter&)>& edit) {
  if (bytes_) {
    if (!writer_) writer_ = std::make_unique<io::MarketWriter>(io::MarketBytes{*bytes_, name_});
    edit(*writer_);
    has_changes_ = true;
  } else {
    io::MarketWriter writer(name_);
    edit(writer);
    writer.commit();
  }
  reader_.reset();
  all_.reset();
}

void Market::attach(Learnware learnware) {
  if (std::ranges::count(*learnwares(), learnware.name, &Learnware::name) > 0)
    throw DataError("the market has a learnware named '" + learnware.name + "' already");
  all_->push_back(learnware);
  attached_.push_back(std::move(learnware));
}

bool Market::is_attached(const std::string& name) const {
  return std::ranges::count(attached_, name, &Learnware::name) > 0;
}

}  // namespace hetra::jobs
