// The splitter of delimited text, against a writer of RFC 4180 and against texts that break its rules.
#include "tables/sources/records.hpp"

#include <fmt/format.h>
#include <rapidcheck.h>

#include <cmath>
#include <random>

#include "support.hpp"

namespace hetra::test {
namespace {

/// A record as "line:[cell]", with a "q" before each cell that had quotes. A quote that stays open comes
/// last. The text is given in pieces of 1 to `longest` bytes.
Names split_in_pieces(std::string_view text, char delimiter, std::size_t longest, std::mt19937& random) {
  io::Records records(delimiter);
  records.convert(std::vector<char>(3, 1), '.');
  Names found;
  const auto collect = [&] {
    for (Index r = 0; r < records.size(); ++r) {
      std::string& record = found.emplace_back(fmt::format("{}:", records.line(r)));
      for (Index c = 0; c < records.cells(r); ++c) {
        const std::string cell(records.cell(r, c));
        record += fmt::format("{}[{}]", records.is_quoted(r, c) ? "q" : "", cell);
        const double number = records.number(r, c);
        if (!std::isnan(number) && number != std::strtod(cell.c_str(), nullptr)) record += "(another number)";
      }
    }
  };
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, 1 + random() % longest);
    records.parse(piece);
    collect();
    text.remove_prefix(piece.size());
  }
  records.parse("");
  const bool is_complete = records.finish();
  collect();
  if (!is_complete) found.push_back(fmt::format("{}:open", records.open_line()));
  return found;
}

/// A number, or a few awkward bytes without blanks at either end, which the splitter would drop.
std::string random_cell(std::mt19937& random) {
  if (random() % 3 == 0) return fmt::format("{}", static_cast<double>(random() % 20'000) / 8 - 1000);
  constexpr std::string_view kBytes = "a1.-,;| \t\"\"\n\r";
  std::string cell(random() % 7, ' ');
  for (char& byte : cell) byte = kBytes[random() % kBytes.size()];
  cell.erase(cell.find_last_not_of(" \t") + 1);
  return cell.erase(0, cell.find_first_not_of(" \t"));
}

std::string in_quotes(const std::string& cell) {
  std::string text = "\"";
  for (const char byte : cell) text.append(byte == '"' ? 2 : 1, byte);
  return text + '"';
}

TEST(Records, AreWhatAWriterOfRfc4180Wrote) {
  EXPECT_TRUE(rc::check([](std::uint32_t seed) {
    std::mt19937 random(seed);
    const char delimiter = ",;|\t "[random() % 5];
    const std::string ending = std::array{"\n", "\r\n", "\r"}[random() % 3];
    const std::string special{delimiter, '"', '\n', '\r'};
    std::string text;
    Names expected;
    for (Index row = 0, line = 1; row < 60; ++row, ++line) {
      if (row > 0) text += ending;
      std::string record = fmt::format("{}:", line);
      bool is_empty = true;
      for (auto left = 1 + random() % 5; left > 0; --left) {
        const std::string cell = random_cell(random);
        const bool is_quoted = cell.find_first_of(special) != std::string::npos || random() % 4 == 0;
        text += is_quoted ? in_quotes(cell) : cell;
        if (left > 1) text += delimiter;
        record += fmt::format("{}[{}]", is_quoted ? "q" : "", cell);
        line += std::ranges::count(cell, '\n');
        is_empty = is_empty && cell.empty();
      }
      if (!is_empty) expected.push_back(record);
    }
    if (random() % 2 == 0) text += ending;
    for (const std::size_t longest : {1, 7, 100, 100'000})
      RC_ASSERT(split_in_pieces(text, delimiter, longest, random) == expected);
  }));
}

TEST(Records, KeepStrayQuotesAsText) {
  const std::vector<std::pair<std::string, Names>> cases{{R"(5" nail,a""b,c")", {R"(1:[5" nail][a""b][c"])"}},
                                                         {R"("say "no" now",x)", {R"(1:q[say "no" now][x])"}},
                                                         {R"( " a " , "b" ",c)", {R"(1:q[a]q[b"][c])"}},
                                                         {R"("a"",b","""")", {R"(1:q[a",b]q["])"}},
                                                         {"\"a\"b,c\nd\"\ne", {"1:q[a\"b,c\nd]", "3:[e]"}},
                                                         {"a\n\n , \r\n\"\"\rb", {"1:[a]", "5:[b]"}},
                                                         {"a\nb,\"c\"d\n", {"1:[a]", "2:open"}},
                                                         {R"("a"")", {"1:open"}}};
  std::mt19937 random(1);
  for (const auto& [text, expected] : cases) {
    for (const std::size_t longest : {1, 3, 100'000})
      EXPECT_EQ(split_in_pieces(text, ',', longest, random), expected) << text;
  }
}

}  // namespace
}  // namespace hetra::test
