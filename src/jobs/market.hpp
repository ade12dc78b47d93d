// A market as the jobs see it, and the jobs that keep one.
#pragma once

#include "hetra/io/market_file.hpp"
#include "jobs/spec.hpp"

namespace hetra::jobs {

using Learnwares = std::vector<learnware::Learnware>;

struct ListSettings {
  io::Filter filter;

  void declare(Options& options);
  void validate() const {}
};

struct AddSettings {
  io::Listing listing;
  io::Details details{.options = {.rounds = io::ModelOptions::Rounds::Auto}};
  SpecNames columns;
  bool replaces = false;

  void declare(Options& options);
  void validate();
};

/// A file or its contents, with any learnwares whose models exist only in this process. It is read when it is
/// first needed.
class Market {
 public:
  explicit Market(std::string path) : name_(std::move(path)) {}
  explicit Market(const io::MarketBytes& contents) : name_(contents.name), bytes_(contents.bytes) {}

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_file() const { return !bytes_; }
  const io::MarketReader& stored();
  /// As `MarketReader::freeze`, for a job that reads it more than once.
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
  std::unique_ptr<io::MarketReader> reader_;
  std::shared_ptr<Learnwares> all_;
  Learnwares attached_;
};

}  // namespace hetra::jobs
