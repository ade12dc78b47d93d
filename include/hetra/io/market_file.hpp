// A market in one SQLite file.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hetra/io/market_accounts.hpp"
#include "hetra/io/model_file.hpp"
#include "hetra/subspace.hpp"

namespace hetra::io {

struct Listing {
  std::string name;
  std::string description;
  std::vector<std::string> tags;
  learnware::Spec spec;
};

/// What a learnware predicts. Any part may be unknown, and is then empty.
struct TargetInfo {
  enum class Task { Unknown, Regression, Classification };

  std::string target;
  /// Whether its developer named the target for the market. Otherwise it is only the column that was trained
  /// on.
  bool is_declared = false;
  Task task = Task::Unknown;
  std::vector<std::string> classes;
  std::string unit;  ///< of a regression's target
};

/// What a market keeps about a learnware besides its listing and model.
struct Details {
  /// When it is added, the task comes from the model, and so does a target that is not given. Classes that
  /// are given become the names of the model's numbered ones, from the lowest.
  TargetInfo target_info;
  std::string licence;
  ModelOptions options;
  /// Whether a model may be added that is made of training rows, which anyone who gets it can read.
  bool allows_rows = false;
  // NOLINTBEGIN(readability-redundant-member-init): callers may leave them out
  // The market finds the rest when the model is added.
  /// How many such rows the model has. That is unknown before version 5 of the format.
  std::optional<Index> rows_held = {};
  std::vector<double> reliance = {};  ///< as in `Learnware`
  Version version = {};
  std::string owner = kAdminName;  ///< who added the first version
  // NOLINTEND(readability-redundant-member-init)
};

/// One version of a learnware.
struct Entry {
  Listing listing;
  Details details;
  ModelFile model;  ///< in a `Catalogue`, only its format
};

/// Whether a model of this format can be made of training rows. Trees cannot, and take long to open.
HETRA_API bool may_hold_rows(std::string_view format);

/// For a search. It moves the specification and the reliance out of the entry.
HETRA_API learnware::Learnware take_learnware(Entry& entry);

/// A market at one moment, without the models.
struct Catalogue {
  std::vector<Entry> entries;           ///< by name
  std::vector<learnware::Spec> donors;  ///< of a bundle
  std::string mark;                     ///< for `MarketReader::changes_since`
};

/// Another program has held the market's lock for too long.
class HETRA_API MarketBusy : public DataError {
 public:
  using DataError::DataError;
};

/// A learnware has been removed since it was searched.
class HETRA_API MarketChanged : public DataError {
 public:
  using DataError::DataError;
};

/// A learnware as it was stored.
struct Addition {
  learnware::Spec spec;  ///< with the columns in the order in which the model gets them
  Details details;
  Notes notes;  ///< on what had to be assumed
};

/// The contents of a market file or bundle, which are copied.
struct MarketBytes {
  std::string_view bytes;           ///< none for an empty market
  std::string name = "the market";  ///< in messages
};

/// Changes a market in one transaction: until `commit` the file is as it was, and other writers wait.
class HETRA_API MarketWriter {
 public:
  /// The site owns what it adds. Unless it is an admin, any change to what it does not own is `NotAllowed`.
  explicit MarketWriter(const std::string& market, Site site = {});
  /// Changes a copy in memory, which `bytes` gives back.
  explicit MarketWriter(const MarketBytes& market);
  MarketWriter(const MarketWriter&) = delete;
  MarketWriter& operator=(const MarketWriter&) = delete;
  ~MarketWriter();

  /// Creates the market if it is absent. The specification's columns must be the model's inputs: in any order
  /// if both name them, and otherwise in the model's. The model must give an answer for each of its points.
  /// A name that is taken is a DataError unless `replace` is set, which adds a version.
  Addition add(const Context& context, const Listing& listing, const ModelFile& model, bool replace = false,
               const Details& details = {});
  /// Erases all its versions.
  void remove(const std::string& name);
  /// Returns the token, of which the market keeps only a digest. It creates the market if that is absent.
  std::string add_token(const Site& site);
  void revoke_token(const std::string& name);
  void commit();
  /// Of a market in memory, as it was at the last `commit`.
  [[nodiscard]] const std::string& bytes() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct HETRA_API Filter {
  std::vector<std::string> tags;   ///< all of these
  std::vector<std::string> names;  ///< any of these, which may be patterns such as "digits-*", or "NAME@2"

  /// A learnware's latest version.
  [[nodiscard]] bool admits(const std::string& name, std::span<const std::string> its_tags) const;
};

/// Adds to the log of a market's file, in a transaction of its own.
HETRA_API void add_to_log(const std::string& market, std::span<const LogEntry> entries,
                          std::chrono::milliseconds patience);

/// Whether the file is a market, and not just a bundle from a search.
HETRA_API bool is_market(const std::string& path);

/// Each call sees the market whole, and a reader that pauses holds no writer up.
class HETRA_API MarketReader {
 public:
  explicit MarketReader(const std::string& market);
  explicit MarketReader(const MarketBytes& market);
  MarketReader(const MarketReader&) = delete;
  MarketReader& operator=(const MarketReader&) = delete;
  ~MarketReader();

  /// Copies a market of up to 64 MiB into memory, so that all calls see it as it is now. Of a larger one,
  /// only a removal can take away what an earlier call has seen.
  void freeze();
  /// How long to wait for a writer's lock before `MarketBusy`; at first a minute.
  void set_patience(std::chrono::milliseconds patience);

  [[nodiscard]] Catalogue catalogue(const Filter& filter = {}) const;
  /// It changes whenever the file does.
  [[nodiscard]] Index generation() const;
  struct Changes {
    std::vector<std::string> names;  ///< of the learnwares that were added, replaced or removed, in order
    Catalogue present;               ///< of those
    Index learnwares = 0;            ///< in the whole market
  };
  /// None if the log does not tell, or they are many.
  [[nodiscard]] std::optional<Changes> changes_since(const std::string& mark) const;

  /// By name.
  [[nodiscard]] std::vector<Listing> listings(const Filter& filter = {}) const;
  [[nodiscard]] std::map<std::string, Details> details() const;
  /// From the first version on.
  [[nodiscard]] std::vector<Version> history(const std::string& name) const;
  /// By default its latest version.
  [[nodiscard]] Entry entry(const std::string& name, Index version = 0) const;
  /// All its versions but the latest.
  [[nodiscard]] std::vector<Entry> earlier_entries(const std::string& name) const;
  /// By name, with the revoked ones.
  [[nodiscard]] std::vector<TokenRecord> tokens() const;
  /// The last so many entries, or with 0 all, from the oldest on.
  [[nodiscard]] std::vector<LogEntry> log(Index last = 0) const;
  /// `Details::rows_held`, from the model itself.
  [[nodiscard]] Index rows_held(const std::string& name, Index version = 0) const;
  /// The listings for searching, without their models, and then a bundle's donors.
  [[nodiscard]] std::vector<learnware::Learnware> learnwares(const Filter& filter = {}) const;
  [[nodiscard]] ModelFile model_file(const std::string& name) const;
  /// Reads the models of these among them now, and keeps them for the calls below, whatever happens to the
  /// file. It is `MarketChanged` if one has been removed already.
  void hold(std::span<const learnware::Learnware> learnwares, std::span<const Index> places) const;
  /// Fills in the model of one of those. It is `MarketChanged` if that has since been removed.
  void load_model(learnware::Learnware& learnware) const;

  /// `learn_subspace`, kept in the file for as long as the specifications stay the same. Where the file
  /// cannot be written, it is learnt each time.
  [[nodiscard]] learnware::Subspace subspace(const Context& context,
                                             std::span<const learnware::Learnware> learnwares,
                                             const learnware::SubspaceOptions& options = {}) const;

  /// Writes a market of the recommended learnwares and the witnesses, with the rest of the shortlist as
  /// nameless donors and with any subspace that is kept for them.
  void write_bundle(const std::string& path, std::span<const learnware::Learnware> learnwares,
                    const learnware::Recommendation& recommendation) const;
  /// The contents of that file. `more` are further learnwares of the shortlist that come with their models.
  [[nodiscard]] std::string bundle_bytes(std::span<const learnware::Learnware> learnwares,
                                         const learnware::Recommendation& recommendation,
                                         std::span<const Index> more = {}) const;
  /// The contents of the market's own file.
  [[nodiscard]] std::string bytes() const;
  /// Copies the market as it is at one moment into a new file.
  void back_up(const std::string& path) const;

  struct Checkup {
    Index learnwares = 0;
    std::vector<std::string> problems;
  };
  /// Checks the file's structure, and each version of each learnware as `MarketWriter::add` does.
  [[nodiscard]] Checkup check(const Context& context) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hetra::io
