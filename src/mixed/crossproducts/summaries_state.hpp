// What `Summaries` needs besides its sums, while rows arrive and domains move.
#pragma once

#include <unordered_map>

#include "mixed/crossproducts/centring.hpp"
#include "mixed/crossproducts/sums.hpp"
#include "mixed/model/observations.hpp"

namespace hetra::diffs {

struct [[gnu::visibility("hidden")]] Summaries::State : Sums {
  std::vector<std::string> columns;  ///< of the rows, for messages
  std::unordered_map<std::string, Index> index_of;
  std::vector<Index> arrivals;
  Index arrived = 0;
  bool is_shared_out = false;
  Origins origins;

  [[nodiscard]] Centring centring_by(const Origins& chosen, Index global_terms) const;
  template <class T>
  void add_plain(const Context& context, BasicMatrixView<T> added, const Segments& segments);
  template <class T>
  void add_named(const Context& context, BasicMatrixView<T> added, std::span<const std::string> domains);
  static Segments segments_of(const Levels& levels, const GroupedRows& grouped);
  template <class T>
  void add(const Context& context, BasicMatrixView<T> added, const Segments& segments,
           std::span<const double> weights, bool has_folds);
  void add(const Context& context, Observations added);
  void add_log_determinant(Index domain, double part);
  void require_room(const Context& context, Index domains) const;
  void move_to(const Centring& next);
  /// Returns the domain's place.
  Index count_rows(const std::string& name, Index count, Index arrival);
  /// Column k was column source[k], or is new if that is -1.
  void rearrange(std::span<const Index> source, Index global_terms);

  // sharing_out.cpp has the rest.
  /// The last domain takes its place.
  void remove(Index domain);
  /// All ranks then have all levels of the factors, in one order.
  void agree_on_levels(Communicator & ranks);
  /// Leaves their columns, factors and levels.
  Observations take_kept();
  /// In rounds, each of which frees about the room that it fills. Kept rows are held twice until the end.
  void share_out(Communicator & ranks);
  /// While domains move, kept rows name theirs.
  void keep(const std::string& name, Observations own);
  void receive(Unpacker from);
};

}  // namespace hetra::diffs
