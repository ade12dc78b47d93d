// A market in one SQLite file.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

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
  /// How many such rows the model has. It is found when the model is added, and unknown before version 5.
  std::optional<Index> rows_held = {};  // NOLINT(readability-redundant-member-init): callers may leave it out
  /// `Learnware::reliance`, which is also found then.
  std::vector<double> reliance = {};  // NOLINT(readability-redundant-member-init): as above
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
  explicit MarketWriter(const std::string& market);
  /// Changes a copy in memory, which `bytes` gives back.
  explicit MarketWriter(const MarketBytes& market);
  MarketWriter(const MarketWriter&) = delete;
  MarketWriter& operator=(const MarketWriter&) = delete;
  ~MarketWriter();

  /// Creates the market if it is absent. The specification's columns must be the model's inputs: in any order
  /// if both name them, and otherwise in the model's. The model must give an answer for each of its points.
  /// A name that is taken is a DataError unless `replace` is set.
  Addition add(const Context& context, const Listing& listing, const ModelFile& model, bool replace = false,
               const Details& details = {});
  void remove(const std::string& name);
  void commit();
  /// Of a market in memory, as it was at the last `commit`.
  [[nodiscard]] const std::string& bytes() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct HETRA_API Filter {
  std::vector<std::string> tags;   ///< all of these
  std::vector<std::string> names;  ///< any of these, which may be patterns such as "digits-*"

  [[nodiscard]] bool admits(const std::string& name, std::span<const std::string> its_tags) const;
};

/// Whether the file is a market, and not just a bundle from a search.
HETRA_API bool is_market(const std::string& path);

/// Each call sees the market whole, and holds writers up only while it lasts.
class HETRA_API MarketReader {
 public:
  explicit MarketReader(const std::string& market);
  explicit MarketReader(const MarketBytes& market);
  MarketReader(const MarketReader&) = delete;
  MarketReader& operator=(const MarketReader&) = delete;
  ~MarketReader();

  /// From now on, all calls see the market as it is now. One of up to 64 MiB is copied into memory. A larger
  /// one holds writers up for as long as this reader lives.
  void freeze();

  /// By name.
  [[nodiscard]] std::vector<Listing> listings(const Filter& filter = {}) const;
  /// By name. Learnwares that were added before version 4 of the format have none.
  [[nodiscard]] std::map<std::string, Details> details() const;
  /// `Details::rows_held`, from the model itself.
  [[nodiscard]] Index rows_held(const std::string& name) const;
  /// The listings for searching, without their models, and then a bundle's donors.
  [[nodiscard]] std::vector<learnware::Learnware> learnwares(const Filter& filter = {}) const;
  [[nodiscard]] ModelFile model_file(const std::string& name) const;
  /// Fills in the model of one of those. It is a DataError if that has since been replaced or removed.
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

  struct Checkup {
    Index learnwares = 0;
    std::vector<std::string> problems;
  };
  /// Checks the file's structure, and each learnware as `MarketWriter::add` does.
  [[nodiscard]] Checkup check(const Context& context) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hetra::io
