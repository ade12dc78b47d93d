#include "jobs/market/market.hpp"
#include "hetra/io/spec_file.hpp"
#include "hetra/io/units.hpp"
#include "hetra/spelling.hpp"
#include "jobs/market/search_index.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace hetra::jobs {

using learnware::Learnware;

namespace {

void add_details(Json& object, const io::Details& details) {
  constexpr std::array kTasks{"", "regression", "classification"};
  object["target"] = known(details.target_info.target);
  object["task"] = known(kTasks.at(static_cast<std::size_t>(details.target_info.task)));
  object["classes"] = details.target_info.classes;
  object["target_unit"] = known(details.target_info.unit);
  object["licence"] = known(details.licence);
  object["rows_held"] = details.rows_held ? Json(*details.rows_held) : Json();
  object["version"] = details.version.number;
  object["owner"] = details.owner;
  object["added"] = known(details.version.added);
}

/// For one whose market does not say. A model that this build cannot open is still listed, and `market check`
/// names the cause.
std::optional<Index> rows_held(Market& market, const Stocked& each) try {
  if (!io::may_hold_rows(each.entry.model.format)) return 0;
  return market.stored().rows_held(each.learnware.name, each.learnware.version);
} catch (const DataError&) {
  return std::nullopt;
}

bool has_name(const Stock& stock, const std::string& name) {
  return std::ranges::any_of(stock, [&](const auto& each) { return each->learnware.name == name; });
}

}  // namespace

void ListSettings::declare(Options& options) {
  options.recording(given, [&] {
    options.add("tag", filter.tags, "Only learnwares with all such tags");
    options.add("name", filter.names,
                "Only learnwares with one such name, which may be a pattern, or NAME@2 for a version");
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
  options.add("replace", replaces, "Add a version of the learnware with the same name");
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

Stock Market::stock(const io::Filter& filter) {
  const auto admits = [&](const Stocked& each) {
    return filter.admits(each.learnware.name, each.entry.listing.tags);
  };
  // Earlier versions are only in the file.
  const bool has_versions = std::ranges::any_of(
      filter.names, [](const std::string& name) { return name.find('@') != std::string::npos; });
  if (!index_cache_ && !all_ && filter.tags.empty() && filter.names.empty())
    all_ = stock_of(stored().catalogue());
  const Stock* known = index_cache_ ? &index_cache_->stock() : all_ ? &*all_ : nullptr;
  Stock found =
      known != nullptr && !has_versions ? chosen_from(*known, admits) : stock_of(stored().catalogue(filter));
  std::ranges::copy(chosen_from(attached_, admits), std::back_inserter(found));
  return found;
}

Result Market::list(const ListSettings& settings) {
  if (is_served()) return result_from(name_, {"GET", "learnwares", settings.given});
  Json entries = Json::array();
  // A handle that is kept lists the file as it is now.
  for (const auto& each :
       index_cache_ ? stock(settings.filter) : stock_of(stored().catalogue(settings.filter))) {
    if (each->learnware.donor) continue;
    const learnware::Spec& spec = each->learnware.spec;
    io::Details details = each->entry.details;
    if (!details.rows_held) details.rows_held = rows_held(*this, *each);
    Json& entry = entries.emplace_back(Json{{"name", each->learnware.name},
                                            {"columns", source_columns(spec.columns, spec.categories)},
                                            {"rows", spec.rows},
                                            {"tags", each->entry.listing.tags},
                                            {"description", each->entry.listing.description},
                                            {"units", spec.units}});
    add_details(entry, details);
    entry["model_format"] = each->entry.model.format;
    entry["points"] = spec.points.rows();
    entry["least_support"] =
        spec.support.empty() || spec.guarantee ? Json() : Json(std::ranges::min(spec.support));
    entry["epsilon"] = spec.guarantee ? Json(spec.guarantee->epsilon) : Json();
  }
  return {{{"learnwares", std::move(entries)}}, {}};
}

Result Market::add(const Context& context, learnware::Spec spec, const io::ModelFile& model,
                   const AddSettings& settings, const std::string& source) {
  io::Listing listing = settings.listing;
  listing.spec = settings.columns.given_to(std::move(spec), source);
  if (is_served()) {
    Call call{"POST", "learnwares", settings.given, io::to_bytes(listing.spec), model.bytes};
    std::erase_if(call.options.values, [](const auto& option) { return option.first == "columns"; });
    call.options.values.emplace_back("format", model.format);
    return result_from(name_, call);
  }
  io::Addition added;
  change([&](io::MarketWriter& writer) {
    added = writer.add(context, listing, model, settings.replaces, settings.details);
  });
  Json object{{"name", listing.name}, {"model_format", model.format}, {"inputs", added.spec.columns}};
  add_details(object, added.details);
  object["sha256"] = added.details.version.sha256;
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
    io::MarketWriter writer(name_, site_);
    edit(writer);
    writer.commit();
  }
  reader_.reset();
  all_.reset();
}

void Market::attach(Learnware learnware) {
  if (has_name(stock(), learnware.name))
    throw DataError("the market has a learnware named '" + learnware.name + "' already");
  attached_.push_back(std::make_shared<Stocked>(std::move(learnware)));
}

bool Market::is_attached(const std::string& name) const { return has_name(attached_, name); }

}  // namespace hetra::jobs
