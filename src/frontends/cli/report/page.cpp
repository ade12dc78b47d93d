#include "frontends/cli/report/page.hpp"

#include <fmt/core.h>

#include <cmath>

#include "hetra/context.hpp"
#include "support/unicode.hpp"

namespace hetra::cli {
namespace {

constexpr std::string_view kStyleSheet = R"(
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 52rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { margin-bottom: 0; line-height: 1.2 } h2 { margin: 2.2rem 0 .4rem; font-size: 1.2rem }
.subtitle, figcaption, footer { color: #55606e } figcaption, footer { font-size: .9rem } footer { margin: 3rem 0 }
.verdict { padding: .8rem 1rem; border-left: 5px solid #0072b2; background: #eaf3fa }
.verdict.warning { border-color: #d58400; background: #fdf4e3 }
.scroll { overflow-x: auto } summary { cursor: pointer; margin: .6rem 0 }
table { border-collapse: collapse; margin: .6rem 0; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { padding: .2rem .7rem; border-bottom: 1px solid #dde2e8; text-align: left } th { border-color: #55606e }
.number { text-align: right; white-space: nowrap }
figure { margin: 1rem 0 } svg { max-width: 100%; height: auto; font-size: 12px } svg text { fill: #1c2430 }
)";

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char byte : printable(text)) {
    if (std::string_view("<>&\"'").find(byte) == std::string_view::npos) {
      safe += byte;
    } else {
      safe += fmt::format("&#{};", static_cast<int>(byte));
    }
  }
  return safe;
}

std::string rounded(double value) {
  if (std::isnan(value)) return "\u2013";
  return std::abs(value) >= 1e4 && std::abs(value) < 1e9 ? fmt::format("{:.0f}", value)
                                                         : fmt::format("{:.4g}", value);
}

Page::Page(std::string_view title, std::string_view subtitle)
    : title_(escaped(title)),
      body_(fmt::format("<h1>{}</h1>\n<p class=\"subtitle\">{}</p>\n", title_, escaped(subtitle))) {}

void Page::verdict(std::string_view text, bool is_warning) {
  body_ += fmt::format("<p class=\"verdict{}\">{}</p>\n", is_warning ? " warning" : "", escaped(text));
}

void Page::warnings(const Notes& notes) {
  if (notes.empty()) return;
  heading("Warnings and notes");
  body_ += "<ul>\n";
  for (const Note& note : notes) body_ += fmt::format("<li>{}</li>\n", escaped(note.text));
  body_ += "</ul>\n";
}

void Page::heading(std::string_view text) { body_ += fmt::format("<h2>{}</h2>\n", escaped(text)); }

void Page::paragraph(std::string_view text) { body_ += fmt::format("<p>{}</p>\n", escaped(text)); }

void Page::table(const jobs::TextRows& rows, std::string_view alignment) {
  body_ += "<div class=\"scroll\"><table>\n";
  for (const auto& row : rows) {
    const std::string_view tag = &row == rows.data() ? "th" : "td";
    body_ += "<tr>";
    for (std::size_t j = 0; j < row.size(); ++j)
      body_ += fmt::format("<{0}{1}>{2}</{0}>", tag, alignment[j] == '>' ? " class=\"number\"" : "",
                           escaped(row[j]));
    body_ += "</tr>\n";
  }
  body_ += "</table></div>\n";
}

void Page::folded_table(std::string_view title, const jobs::TextRows& rows, std::string_view alignment) {
  body_ += fmt::format("<details><summary>{}</summary>\n", escaped(title));
  table(rows, alignment);
  body_ += "</details>\n";
}

void Page::figure(std::string_view svg, std::string_view caption) {
  body_ += fmt::format("<figure>{}<figcaption>{}</figcaption></figure>\n", svg, escaped(caption));
}

std::string Page::html() const {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{}</title><style>{}</style></head><body>
{}<footer>Written by hetra {}</footer></body></html>
)",
                     title_, kStyleSheet, body_, version());
}

}  // namespace hetra::cli
