#include "tables/parsing/reading_notes.hpp"

#include <fmt/core.h>

#include "support/names.hpp"
#include "support/packet.hpp"

namespace hetra::io {

void ReadingNotes::add(const TableReader& reader, Index column, ColumnUse use) {
  Notes notes;
  reader.add_notes(column, use, notes);
  std::vector<Entry> entries;
  entries.reserve(notes.size());
  for (const auto& [kind, text] : notes) entries.push_back({folded(reader.columns()[column]), kind, text});
  take(std::move(entries));
}

void ReadingNotes::take(std::vector<Entry> entries) {
  std::erase_if(entries, [&](const Entry& entry) { return covered_.contains({entry.column, entry.kind}); });
  for (Entry& entry : entries) {
    covered_.emplace(entry.column, entry.kind);
    entries_.push_back(std::move(entry));
  }
}

Notes ReadingNotes::joined(Communicator& ranks) const {
  std::string own;
  for (const auto& [column, kind, text] : entries_) pack_all(own, column, kind, text);
  ReadingNotes all;
  for (const std::string& packet : ranks.all_gather(std::move(own))) {
    std::vector<Entry> entries;
    for (Unpacker from(packet); from.has_more();)
      entries.push_back({from.take<std::string>(), from.take<NoteKind>(), from.take<std::string>()});
    all.take(std::move(entries));
  }
  // A table may have hundreds of columns of percentages.
  constexpr Index kMostShown = 10;
  Notes notes;
  std::map<NoteKind, Index> counts;
  for (const Entry& entry : all.entries_) {
    if (++counts[entry.kind] <= kMostShown) notes.add(entry.kind, entry.text);
  }
  for (const auto& [kind, count] : counts) {
    if (count > kMostShown)
      notes.add(kind,
                fmt::format("{} more notes on {} are left out", count - kMostShown,
                            kind == NoteKind::AssumedMissing ? "missing values" : "how columns are written"));
  }
  return notes;
}

}  // namespace hetra::io
