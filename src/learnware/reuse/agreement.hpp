// Which models disagree with the others. Two are compared on the rows that both cover, and classifiers only
// if they list the same classes, so models of different parts of a table never contradict one another.
//
// Their distance is the mean absolute difference of their values, or half that of their probabilities. The
// usual distance is the median over models of each one's median distance (Rousseeuw and Croux's S_n), which
// stays small for as long as most models are right. A model dissents if it conflicts with most of those that
// it is compared with, itself included.
#pragma once

#include <optional>

#include "learnware/reuse/model_outputs.hpp"

namespace hetra::learnware {

/// One model on rows that are the same for all.
struct Testimony {
  Dense scores;                ///< values in one column, or the probabilities of `classes`
  std::vector<Index> classes;  ///< rising
  std::vector<bool> covered;
  double own_deviation = 0;  ///< of a regression's answers for its own points
};

class Agreement {
 public:
  /// Two models conflict at `factor` times the usual distance, or if they contradict each other.
  Agreement(std::span<const Testimony> models, double factor);

  /// Takes a model out of the usual distance and of the majorities, since it has been left out.
  void dismiss(Index model);

  [[nodiscard]] bool is_compared(Index model) const { return !peers(model).empty(); }
  [[nodiscard]] bool dissents(Index model) const;
  /// Whether two models cannot be answering one question, however much models usually differ.
  [[nodiscard]] bool contradict(Index first, Index second) const;
  /// A model that contradicts this one, if at least as many do so as there are on its own side.
  [[nodiscard]] std::optional<Index> opponent(Index model) const;
  /// The peer at the median distance.
  [[nodiscard]] Index typical_peer(Index model) const;
  /// How the first model's answers differ from the second's, as a clause.
  [[nodiscard]] std::string difference(Index first, Index second) const;

  struct Pair {
    double distance = 0;
    double least_conflict = 0;  ///< a smaller distance does not matter, however small the usual one is
    bool is_swapped = false;  ///< the classifiers would agree far better with their classes in another order
    bool is_contradiction = false;
    std::array<double, 2> means{};  ///< of a regression's answers
  };

 private:
  [[nodiscard]] const std::optional<Pair>& pair(Index first, Index second) const {
    return pairs_[first][second];
  }
  /// Of two that were compared.
  [[nodiscard]] const Pair& peer_pair(Index first, Index second) const;
  void measure_usual_distance();
  /// The nearest first.
  [[nodiscard]] std::vector<Index> peers(Index model) const;

  std::span<const Testimony> models_;
  std::vector<std::vector<std::optional<Pair>>> pairs_;
  double factor_;
  std::vector<bool> is_dismissed_;
  double most_distance_ = HUGE_VAL;
};

}  // namespace hetra::learnware
