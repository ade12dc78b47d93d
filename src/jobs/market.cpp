#include "jobs/market.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace hetra::jobs {

using learnware::Learnware;

void ListSettings::declare(Options& options) {
  options.add("tag", filter.tags, "Only learnwares with all such tags");
  options.add("name", filter.names, "Only learnwares with one such name, which may be a pattern");
}

void AddSettings::declare(Options& options) {
  options.add("name", listing.name, "The learnware's name").is_required = true;
  columns.declare(options);
  options.add("tag", listing.tags, "A tag to find it by");
  options.add("description", listing.description, "What the model is for");
  options.add("replace", replaces, "Replace a learnware of the same name");
}

const io::MarketReader& Market::stored() {
  if (!reader_) {
    reader_ = bytes_ ? std::make_unique<io::MarketReader>(io::MarketBytes{*bytes_, name_})
                     : std::make_unique<io::MarketReader>(name_);
  }
  return *reader_;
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
  return {listings_json(stored().listings(settings.filter)), {}};
}

void Market::add(const Context& context, learnware::Spec spec, const io::ModelFile& model,
                 const AddSettings& settings, const std::string& source) {
  io::Listing listing = settings.listing;
  listing.spec = settings.columns.given_to(std::move(spec), source);
  change([&](io::MarketWriter& writer) { writer.add(context, listing, model, settings.replaces); });
}

void Market::remove(const std::string& name) {
  change([&](io::MarketWriter& writer) { writer.remove(name); });
}

void Market::change(const std::function<void(io::MarketWriter&)>& edit) {
  io::MarketWriter writer =
      bytes_ ? io::MarketWriter(io::MarketBytes{*bytes_, name_}) : io::MarketWriter(name_);
  edit(writer);
  writer.commit();
  if (bytes_) bytes_ = writer.bytes();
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

Json listings_json(std::span<const io::Listing> listings) {
  Json entries = Json::array();
  for (const io::Listing& listing : listings) {
    entries.push_back({{"name", listing.name},
                       {"columns", source_columns(listing.spec.columns, listing.spec.categories)},
                       {"rows", listing.spec.rows},
                       {"tags", listing.tags},
                       {"description", listing.description}});
  }
  return {{"learnwares", entries}};
}

}  // namespace hetra::jobs
