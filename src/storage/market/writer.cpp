#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "files/utf8.hpp"
#include "storage/market/schema.hpp"

namespace hetra::io {
namespace {

/// The two may differ in levels alone, since each leaves out those that it finds too rare.
void require_same_columns(const learnware::Spec& spec, std::span<const std::string> inputs) {
  const auto unmatched = [&](std::span<const std::string> wanted, std::span<const std::string> available) {
    const auto sources = source_columns(wanted, spec.categories);
    const auto places = match_columns(sources, source_columns(available, spec.categories));
    const auto absent = std::find(places.begin(), places.end(), -1);
    return absent == places.end() ? std::nullopt : std::optional(sources[absent - places.begin()]);
  };
  if (const auto column = unmatched(spec.columns, inputs))
    throw DataError(
        fmt::format("the specification has the column '{}', which the model does not take", *column));
  std::vector<std::string> known = spec.columns;
  for (const std::string& category : spec.categories) known.push_back(category + "=");
  if (const auto column = unmatched(inputs, known))
    throw DataError(fmt::format("the model takes the column '{}', which the specification lacks", *column));
}

}  // namespace

learnware::Spec checked_against(const Context& context, learnware::Spec spec, const ModelFile& file) {
  spec.validate();
  const OpenModel open = open_model(file, spec.columns);
  if (spec.columns.empty() && std::ssize(open.inputs) != spec.points.columns()) {
    throw DataError(fmt::format("the model takes {} inputs, and the specification has {} columns",
                                open.inputs.size(), spec.points.columns()));
  }
  if (spec.columns.empty()) spec.columns = open.inputs;
  require_same_columns(spec, open.inputs);
  spec = with_columns(spec, open.inputs);
  // It would otherwise claim to know the levels of a category that the model has no input for.
  const auto category = match_categories(spec.columns, spec.categories);
  for (Index c = std::ssize(spec.categories) - 1; c >= 0; --c) {
    if (std::count(category.begin(), category.end(), c) == 0)
      spec.categories.erase(spec.categories.begin() + c);
  }
  try {
    checked_answers(context, *open.model, spec.points);
  } catch (const DataError& error) {
    throw DataError(fmt::format("{} fails on the specification's points: {}", file.source, error.what()));
  }
  return spec;
}

struct MarketWriter::State {
  std::string path;
  std::optional<std::string> image;  ///< of a market in memory
  std::optional<Database> database;
  bool is_spoilt = false;  ///< by half an addition

  /// The file is opened late, so that bad input does not leave a new, empty market behind.
  Database& begin(bool create) {
    if (is_spoilt) throw DataError("an earlier change to " + path + " failed, so none is made");
    if (database) return *database;
    if (create && !image) create_if_absent(path);
    Database opened = image ? Database::in_memory(path, *image) : Database(path, create);
    opened.execute("BEGIN IMMEDIATE");
    if (!create || opened.stored_bytes() > 0) market_version(opened);
    require_sound(opened, "PRAGMA quick_check(1)");
    upgrade(opened);
    opened.execute("DELETE FROM fits");
    return database.emplace(std::move(opened));
  }
};

MarketWriter::MarketWriter(const std::string& market) : state_(std::make_unique<State>(State{market})) {}
MarketWriter::MarketWriter(const MarketBytes& market)
    : state_(std::make_unique<State>(
          State{market.name, market.bytes.empty() ? empty_market() : std::string(market.bytes)})) {}
MarketWriter::~MarketWriter() = default;

void MarketWriter::add(const Context& context, const Listing& listing, const ModelFile& model, bool replace) {
  if (listing.name.empty()) throw InvalidArgument("a learnware needs a name");
  if (!is_utf8(listing.name) || !is_utf8(listing.description) ||
      !std::all_of(listing.tags.begin(), listing.tags.end(), is_utf8)) {
    throw InvalidArgument("the name, the description and the tags must be UTF-8 text");
  }
  const Listing checked{listing.name, listing.description, listing.tags,
                        checked_against(context, listing.spec, model)};
  if (!std::all_of(checked.spec.columns.begin(), checked.spec.columns.end(), is_utf8))
    throw InvalidArgument("the columns' names must be UTF-8 text");
  Database& database = state_->begin(true);
  if (!replace && !database.query("SELECT 1 FROM learnwares WHERE name = ?", {listing.name}).empty()) {
    throw DataError(fmt::format("{} already has a learnware named '{}'; replace it or choose another name",
                                state_->path, listing.name));
  }
  state_->is_spoilt = true;
  database.query("DELETE FROM learnwares WHERE name = ?", {listing.name});
  insert_learnware(database, checked, model);
  state_->is_spoilt = false;
}

void MarketWriter::remove(const std::string& name) {
  Database& database = state_->begin(false);
  database.query("DELETE FROM learnwares WHERE name = ?", {name});
  if (database.number("SELECT changes()") == 0) throw_unknown(state_->path, name);
}

void MarketWriter::commit() {
  if (!state_->database) return;
  Database& database = state_->begin(false);
  database.execute("COMMIT");
  if (state_->image) state_->image = database.image();
  state_->database.reset();
}

const std::string& MarketWriter::bytes() const {
  const auto& image = state_->image;
  if (!image) throw InvalidArgument(state_->path + " is a file; a MarketReader gives its bytes");
  return *image;
}

}  // namespace hetra::io
