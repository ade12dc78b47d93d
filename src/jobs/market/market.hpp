// A market as the jobs see it, and the jobs that keep one.
#pragma once

#include "hetra/io/market_file.hpp"
#include "jobs/market/served_market.hpp"
#include "jobs/market/spec.hpp"

namespace hetra::jobs {

using Learnwares = std::vector<learnware::Learnware>;

struct ListSettings {
  io::Filter filter;
  Given given;

  void declare(Options& options);
  void validate() const {}
};

struct AddSettings {
  io::Listing listing;
  io::Details details;
  SpecNames columns;
  bool replaces = false;
  Given given;

  void declare(Options& options);
  void validate();

 private:
  void declare_each(Options& options);
};

class SearchIndexCache;

/// A file, its contents or a URL, with any learnwares whose models exist only in this process. It is read
/// when it is first needed.
class Market {
 public:
  explicit Market(std::string path) : name_(std::move(path)) {}
  /// With what earlier searches of the same file have prepared.
  Market(std::string path, std::shared_ptr<SearchIndexCache> index_cache)
      : name_(std::move(path)), index_cache_(std::move(index_cache)) {}
  explicit Market(const io::MarketBytes& contents) : name_(contents.name), bytes_(contents.bytes) {}

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_file() const { return !bytes_ && !is_served(); }
  [[nodiscard]] bool is_served() const { return !bytes_ && is_url(name_); }
  [[nodiscard]] bool is_frozen() const { return is_frozen_; }
  [[nodiscard]] SearchIndexCache* index_cache() const { return index_cache_.get(); }
  /// A served market has none.
  const io::MarketReader& stored();
  /// As `MarketReader::freeze`, for a job that reads it more than once. A server then sends the bundle with
  /// its search.
  Market& frozen();
  /// Those that the filter admits. Models are loaded into them as they are needed.
  std::shared_ptr<Learnwares> learnwares(const io::Filter& filter = {});
  Result list(const ListSettings& settings);

  /// `source` names the specification in messages.
  Result add(const Context& context, learnware::Spec spec, const io::ModelFile& model,
             const AddSettings& settings, const std::string& source = "the specification");
  void remove(const std::string& name);
  /// For this process alone.
  void attach(learnware::Learnware learnware);
  [[nodiscard]] bool is_attached(const std::string& name) const;

 private:
  void change(const std::function<void(io::MarketWriter&)>& edit);

  std::string name_;
  std::optional<std::string> bytes_;
  /// A commit copies a market in memory, so its changes wait until it is read.
  std::unique_ptr<io::MarketWriter> writer_;
  bool has_changes_ = false;
  std::unique_ptr<io::MarketReader> reader_;
  std::shared_ptr<Learnwares> all_;
  Learnwares attached_;
  std::shared_ptr<SearchIndexCache> index_cache_;
  bool is_frozen_ = false;
};

}  // namespace hetra::jobs
