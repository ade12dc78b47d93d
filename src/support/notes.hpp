#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hetra/note.hpp"

namespace hetra {

struct Note {
  NoteKind kind;
  std::string text;
};

using Notes = std::vector<Note>;

inline Notes notes_of(const NoteList& list) {
  Notes notes;
  notes.reserve(list.size());
  for (std::size_t k = 0; k < list.size(); ++k) notes.push_back({list.kinds.at(k), list[k]});
  return notes;
}

/// None if it has converged.
inline std::optional<Note> note_on(const Convergence& convergence) {
  if (convergence.converged) return std::nullopt;
  return Note{NoteKind::NotConverged, "not converged: " + convergence.reason};
}

}  // namespace hetra
