// Finding the models that fit a user's table, from specifications alone, even when their columns differ.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hetra/model.hpp"
#include "hetra/spec.hpp"

namespace hetra::learnware {

struct Learnware {
  std::string name;
  Spec spec;                           ///< of its training rows; the columns are the model's inputs, in order
  std::shared_ptr<const Model> model;  ///< needed only by `reuse`, and by that only if it is recommended
  /// A donor is never recommended. It only shows how columns go together.
  bool donor = false;
  /// From `reliance_of`. Without it, a search takes all the model's inputs to matter equally.
  std::vector<double> reliance = {};  // NOLINT(readability-redundant-member-init): callers may leave it out
  Index version = 0;                  ///< in the market that it is from, if any
};

/// The share of a model's answer that rests on each of the specification's `source_columns`: how much its
/// answers on the points change when that column is shuffled among them. It is empty for a model of over 100
/// such columns, and for one whose answers do not change.
HETRA_API std::vector<double> reliance_of(const Context& context, const Spec& spec, const Model& model);

struct HETRA_API SearchOptions {
  /// Learnwares with more weight than this are recommended, and the heaviest always is. By default it falls
  /// with the number that the task mixes, and a learnware that is the best for part of the table also stays.
  /// For a private specification the default is 0.
  std::optional<double> threshold;
  /// The largest distance that is a match is this times the calibrated one.
  double tolerance = 1;
  /// How many learnwares are compared in full. There are more if more are each the best for some point.
  Index shortlist = 32;
  /// Of the subspace's kernel. By default, one over the mean squared distance between the market's points.
  std::optional<double> gamma;
  /// How many more learnwares the market has, which a sieve has already left out. Only the reason counts
  /// them.
  Index passed_over = 0;

  void validate() const;
};

struct Match {
  Index learnware = 0;  ///< its place among those searched
  double weight = 0;
  std::vector<std::string> missing_columns;  ///< its inputs that the user lacks; a category counts as one
};

struct Recommendation {
  bool match = false;
  std::string reason;
  /// Heaviest first. Without a match these are the nearest, and there are none if no column is shared.
  std::vector<Match> matches;
  /// The squared distance from the user's rows to the learnwares' points, over that of their own rows.
  double distance = 0;
  double limit = 0;     ///< the largest distance that is a match
  double coverage = 0;  ///< an estimate of the share of the user's rows that some learnware covers
  /// The learnwares that the result rests on. `reuse` needs their specifications.
  std::vector<Index> shortlist;
  Report report;
  // NOLINTBEGIN(readability-redundant-member-init): callers may leave them out
  /// Other learnwares that would each be a match alone, the likeliest first.
  std::vector<Index> alternatives = {};
  /// The user's columns whose values are far from every learnware's. With any, there is no match.
  std::vector<std::string> far_columns = {};
  // NOLINTEND(readability-redundant-member-init)

  /// The first alternatives, which bring the models to seven. `reuse` compares the recommended models with
  /// those of them that it is given, to tell a wrong one.
  [[nodiscard]] std::span<const Index> witnesses() const {
    constexpr std::size_t kCompared = 7;
    return std::span(alternatives)
        .first(std::min(alternatives.size(), kCompared - std::min(kCompared, matches.size())));
  }
};

/// A first, rough pass over a large market, which takes each learnware for one normal distribution with
/// independent columns. It holds two numbers for each learnware and column, and several searches may use it
/// at once.
class HETRA_API Sieve {
 public:
  /// A market of more learnwares than this is sieved. Eight times the shortlist pass.
  static constexpr Index kLeastLearnwares = 2000;

  /// What it needs of one learnware. With these kept, a sieve of a market that has changed is quickly made.
  struct HETRA_API Profile {
    explicit Profile(const Learnware& learnware);

    std::string layout;        ///< the same for all whose columns, categories and units are
    std::uint64_t digest = 0;  ///< of that
    std::vector<std::string> columns;
    std::vector<std::pair<double, double>> moments;  ///< each column's mean and variance
  };

  /// The hash and the equality of a table by layout.
  struct ByLayout {
    std::size_t operator()(const Profile* own) const noexcept { return own->digest; }
    bool operator()(const Profile* one, const Profile* other) const { return one->layout == other->layout; }
  };

  explicit Sieve(std::span<const Learnware> learnwares);
  /// For the first learnware of each layout, by its place: a factor and an offset for each column's values.
  using Rescaling = std::function<std::vector<std::pair<double, double>>(Index)>;
  explicit Sieve(std::span<const Profile* const> profiles, const Rescaling& rescaling = nullptr);

  [[nodiscard]] Index size() const { return std::ssize(starts_) - 1; }
  /// The places, rising, of about so many learnwares under which the user's points are most likely.
  [[nodiscard]] std::vector<Index> candidates(const Spec& user_spec, Index count, int threads) const;
  /// Those that a search with these options goes on with, which may be all.
  [[nodiscard]] std::vector<Index> passing(const Spec& user_spec, const SearchOptions& options,
                                           int threads) const;

 private:
  void take(std::span<const Profile* const> profiles, const Rescaling& rescaling);

  /// Of one learnware in one column, in the units of that column's spread over the market.
  struct Entry {
    std::int32_t column;
    float mean, half_precision, log_deviation;
  };

  std::vector<std::string> columns_;
  std::vector<double> means_, deviations_;  ///< of each column over the market
  std::vector<Entry> entries_;
  std::vector<Index> starts_{0};  ///< of each learnware's entries
};

/// Fits the user's specification as a mixture of learnwares. Time and memory are linear in the market.
HETRA_API Recommendation search(const Context& context, std::span<const Learnware> learnwares,
                                const Spec& user_spec, const SearchOptions& options = {});

/// The same result, with a sieve that was made of these learnwares and is kept between searches.
HETRA_API Recommendation search(const Context& context, std::span<const Learnware> learnwares,
                                const Sieve& sieve, const Spec& user_spec, const SearchOptions& options = {});

}  // namespace hetra::learnware
