// A market as the jobs see it, and the jobs that keep one.
#pragma once

#include "jobs/market/served_market.hpp"
#include "jobs/market/spec.hpp"
#include "jobs/market/stock.hpp"

namespace hetra::jobs {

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

struct TokenSettings {
  io::Role role = io::Role::Reader;

  void declare(Options& options);
  void validate() const {}
};

struct LogSettings {
  Index last = 0;

  void declare(Options& options);
  void validate() const;
};

class SearchIndexCache;

/// A file, its contents or a URL, with any learnwares whose models exist only in this process. It is read
/// when it is first needed.
class Market {
 public:
  explicit Market(std::string path) : name_(std::move(path)) {}
  /// As a server has it for one site, with what it has read and prepared.
  Market(std::string path, std::shared_ptr<SearchIndexCache> index_cache, io::Site site)
      : name_(std::move(path)), index_cache_(std::move(index_cache)), site_(std::move(site)) {}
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
  /// The next call reads its learnwares again.
  void forget() { all_.reset(); }
  /// Those that the filter admits.
  Stock stock(const io::Filter& filter = {});
  Result list(const ListSettings& settings);
  Result history(const std::string& name);
  Result log(const LogSettings& settings);

  Result tokens();
  Result add_token(const std::string& name, const TokenSettings& settings);
  void revoke_token(const std::string& name);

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
  std::optional<Stock> all_;
  Stock attached_;
  std::shared_ptr<SearchIndexCache> index_cache_;
  io::Site site_;
  bool is_frozen_ = false;
};

}  // namespace hetra::jobs
