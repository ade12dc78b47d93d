#include "files/amounts.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "files/numbers.hpp"
#include "support/names.hpp"

namespace hetra::io {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::size_t kLongestAmount = 80;
constexpr std::size_t kLongestUnit = 12;
// Any three capitals could be an id's prefix, as in "ABC 12", so only the most traded currencies count.
constexpr std::array<std::string_view, 36> kCurrencies{
    "AED", "ARS", "AUD", "BRL", "CAD", "CHF", "CLP", "CNY", "COP", "CZK", "DKK", "EUR",
    "GBP", "HKD", "HUF", "IDR", "ILS", "INR", "JPY", "KRW", "MXN", "NOK", "NZD", "PLN",
    "RMB", "RUB", "SEK", "SGD", "THB", "USD", "ZAR", "Rs",  "Rs.", "kr",  "kr.", "zł"};

bool is_letter(char byte) { return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'; }

/// Typographic spaces, dashes and apostrophes, and other scripts' digits, become their ASCII forms.
std::string in_plain_type(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const std::string_view before = text;
    const int character = take_character(text);
    const auto category = character < 0x80 ? UTF8PROC_CATEGORY_CN : utf8proc_category(character);
    if (character >= 0xFF01 && character <= 0xFF5E) {  // the full-width forms
      plain += static_cast<char>(character - 0xFEE0);
    } else if ((character >= 0x660 && character <= 0x669) || (character >= 0x6F0 && character <= 0x6F9)) {
      plain += static_cast<char>('0' + character % 16);
    } else if (category == UTF8PROC_CATEGORY_ZS) {
      plain += ' ';
    } else if (category == UTF8PROC_CATEGORY_PD || character == 0x2212) {
      plain += '-';
    } else if (character == 0x2019) {
      plain += '\'';
    } else if (category != UTF8PROC_CATEGORY_CF) {
      plain += before.substr(0, before.size() - text.size());
    }
  }
  return plain;
}

std::string_view without_spaces(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

/// A code, or a symbol behind at most three capitals, as in US$.
bool is_currency(std::string_view unit) {
  if (std::ranges::count(kCurrencies, unit) > 0) return true;
  for (int k = 0; k < 3 && !unit.empty() && unit[0] >= 'A' && unit[0] <= 'Z'; ++k) unit.remove_prefix(1);
  return !unit.empty() && utf8proc_category(take_character(unit)) == UTF8PROC_CATEGORY_SC && unit.empty();
}

/// Such as %, kg, °C, km/h or m2.
bool is_unit(std::string_view unit) {
  if (unit.ends_with('2') || unit.ends_with('3') || unit.ends_with('.')) unit.remove_suffix(1);
  const auto belongs = [](char byte) {
    return is_letter(byte) || (byte & 0x80) != 0 || byte == '%' || byte == '/';
  };
  return !unit.empty() && unit.size() <= kLongestUnit && unit != "/" &&
         lower_case(std::string(unit)) != "e" && std::ranges::all_of(unit, belongs);
}

/// Takes a sign or a pair of brackets off the text around the digits. False if it is the second sign.
bool take_sign(std::string_view& before, std::string_view& after, Amount& amount) {
  const auto take = [&](char sign) {
    if (!before.starts_with(sign) && !before.ends_with(sign)) return false;
    before = without_spaces(before.substr(before.starts_with(sign) ? 1 : 0, before.size() - 1));
    return true;
  };
  if (take('(')) {
    if (!after.starts_with(')') && !after.ends_with(')')) return false;
    after = without_spaces(after.substr(after.starts_with(')') ? 1 : 0, after.size() - 1));
    amount.has_brackets = amount.is_negative = true;
  } else if (take('-')) {
    amount.is_negative = true;
  } else {
    take('+');
  }
  return true;
}

/// In threes, or in India's way, as in 12,34,567.
bool groups_thousands(std::string_view whole, char mark) {
  std::size_t at = whole.find(mark);
  if (at == 0 || at > 3 || whole[0] == '0') return false;
  for (std::size_t next = 0; (next = whole.find(mark, at + 1)) != std::string_view::npos; at = next) {
    if (next - at != 4 && (next - at != 3 || mark != ',')) return false;
  }
  return whole.size() - at == 4;
}

}  // namespace

double Amount::value(char decimal_mark) const {
  const std::size_t end = std::min(digits.find(decimal_mark), digits.size());
  std::string plain = digits.substr(0, end);
  if (const std::size_t at = plain.find_first_not_of(kDigits); at != std::string::npos) {
    const char mark = plain[at];
    if (!groups_thousands(plain, mark)) return NAN;
    std::erase(plain, mark);
  }
  const double number = number_or_nan(plain.append(digits, end), decimal_mark);
  return is_negative ? -number : number;
}

bool Amount::groups_by_other(char decimal_mark) const {
  return digits.find(decimal_mark == '.' ? ',' : '.') != std::string::npos;
}

bool Amount::has_two_readings() const {
  return digits.find_first_of(".,") != std::string::npos && !std::isnan(value('.')) &&
         !std::isnan(value(','));
}

char Amount::proven_mark() const {
  if (std::isnan(value('.'))) return ',';
  return std::isnan(value(',')) ? '.' : '\0';
}

bool Amount::has_word() const {
  return !is_currency && !unit.empty() && unit != "%" && unit != "‰" && !unit.starts_with("°");
}

std::optional<Amount> parse_amount(std::string_view text) {
  if (text.size() > kLongestAmount) return std::nullopt;
  const std::string plain = in_plain_type(text);
  std::size_t first = plain.find_first_of(kDigits);
  if (first == std::string::npos) return std::nullopt;
  if (first > 0 && (plain[first - 1] == '.' || plain[first - 1] == ',') &&
      (first == 1 || !is_letter(plain[first - 2])))
    --first;
  std::size_t end = plain.find_first_not_of("0123456789.,' ", first);
  end = plain.find_last_of(kDigits, end) + 1;

  Amount amount{plain.substr(first, end - first)};
  std::ranges::replace(amount.digits, '\'', ' ');
  std::string_view before = without_spaces(std::string_view(plain).substr(0, first));
  std::string_view after = without_spaces(std::string_view(plain).substr(end));
  if (before.ends_with('-') && before.size() > 1 && is_letter(before[before.size() - 2])) return std::nullopt;
  if (!take_sign(before, after, amount) || (!before.empty() && !after.empty())) return std::nullopt;
  amount.unit = before.empty() ? after : before;
  amount.is_currency = is_currency(amount.unit);
  amount.is_spaced = end < plain.size() && plain[end] == ' ';
  // Turkish puts the sign of a percentage first.
  if (!amount.unit.empty() && !amount.is_currency && amount.unit != "%" && !is_unit(after))
    return std::nullopt;
  if (std::isnan(amount.value('.')) && std::isnan(amount.value(','))) return std::nullopt;
  return amount;
}

bool is_same_unit(std::string_view first, std::string_view second) {
  if (first == second) return true;
  // Short symbols differ in just such ways: m and M, or m and ms.
  if (std::min(first.size(), second.size()) < 3) return false;
  const auto stem = [](std::string_view unit) {
    return lower_case(std::string(unit.ends_with('s') ? unit.substr(0, unit.size() - 1) : unit));
  };
  return stem(first) == stem(second);
}

bool is_band(std::string_view text) {
  if (text.size() > kLongestAmount) return false;
  const std::string plain = in_plain_type(text);
  const std::string_view band = without_spaces(plain);
  if (band.size() < 2) return false;
  const auto is_bound = [](std::string_view bound) {
    bound = without_spaces(bound);
    return parse_amount(bound) || letters_of(std::string(bound)) == "inf";
  };
  for (const std::string_view relation : {"<=", ">=", "<", ">", "≤", "≥"}) {
    if (band.starts_with(relation)) return is_bound(band.substr(relation.size()));
  }
  if (band.ends_with('+')) return is_bound(band.substr(0, band.size() - 1));
  const bool is_interval = band.find_first_of("([]") == 0 && band.find_last_of(")][") == band.size() - 1;
  const std::string_view bounds = is_interval ? band.substr(1, band.size() - 2) : band;
  const std::size_t at = bounds.find_first_of(is_interval ? ",;-" : "-", 1);
  return at != std::string_view::npos && is_bound(bounds.substr(0, at)) && is_bound(bounds.substr(at + 1));
}

}  // namespace hetra::io
