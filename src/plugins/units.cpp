#include "plugins/units.hpp"

#include <fmt/core.h>
#include <udunits2.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <regex>

#include "hetra/error.hpp"
#include "support/module_folder.hpp"

namespace hetra::modules {
namespace {

using Unit = std::unique_ptr<ut_unit, decltype(&ut_free)>;

ut_system* unit_system() {
  static ut_system* const system = [] {
    ut_set_error_message_handler(ut_ignore);
    // A wheel has the table of units beside this module.
    const auto own = module_folder().parent_path() / "udunits/udunits2.xml";
    const bool takes_own = std::getenv("UDUNITS2_XML_PATH") == nullptr && std::filesystem::exists(own);
    ut_system* read = ut_read_xml(takes_own ? own.c_str() : nullptr);
    if (read == nullptr)
      throw DataError("UDUNITS-2 cannot read its table of units; UDUNITS2_XML_PATH names that file");
    return read;
  }();
  return system;
}

Unit parse(const std::string& text) { return {ut_parse(unit_system(), text.c_str(), UT_UTF8), ut_free}; }

/// UDUNITS puts any prefix before any symbol, so it reads mph as milliphot, nmi as nanomile and Ma as
/// mega-are.
bool has_unusual_prefix(const std::string& word) {
  static const std::regex kUsual(
      "(da|[pnumcdhkMGTP])(m|g|s|L|l|N|Pa|J|W|V|A|K|F|C|S|T|H|Hz|VA|Bq|Gy|Sv|eV|lx|lm|mol|bar|cal|ohm|rad|"
      "sec|bit|yr)|[MG]t");
  const bool is_whole = Unit(ut_get_unit_by_symbol(unit_system(), word.c_str()), ut_free) ||
                        Unit(ut_get_unit_by_name(unit_system(), word.c_str()), ut_free);
  return !is_whole && word.size() <= 4 && !std::regex_match(word, kUsual) && parse(word);
}

/// Three capitals that mean nothing else become a base unit of their own, so that EUR/m2 converts to EUR/ft2,
/// and not to USD/m2.
void add_if_currency(const std::string& word) {
  const auto is_capital = [](char letter) { return letter >= 'A' && letter <= 'Z'; };
  if (word.size() == 3 && std::ranges::all_of(word, is_capital) && !parse(word))
    ut_map_symbol_to_unit(word.c_str(), UT_ASCII, Unit(ut_new_base_unit(unit_system()), ut_free).get());
}

/// People mean all that follows a slash to divide, as in L/100km or J/kg K. UDUNITS goes from left to right,
/// and would multiply by the km and the K.
void require_plain_divisors(const std::string& text) {
  static const std::regex kProduct(
      R"((?:/| per ) *([\d.]+(?:e\d+)?|[^/() .*]+(?=[ .*]|·))(?:[ .*]|·)*(?!per |e\d)([A-Za-z][^/()]*))");
  if (std::smatch found; std::regex_search(text, found, kProduct)) {
    throw InvalidArgument(fmt::format(
        "'{}' would divide by {} alone; write {}/({} {}){}, or give the factors another order", text,
        found.str(1), found.prefix().str(), found.str(1), found.str(2), found.suffix().str()));
  }
}

Unit unit_named(const std::string& text) {
  constexpr const char* kExamples =
      "UDUNITS-2 writes units as m2, ft2, km/h, mi/h, kW.h, lb, min, degC and degF";
  // std::regex recurses on the length.
  if (text.size() > 200) throw InvalidArgument("a unit has at most 200 characters");
  static const std::regex kWord("[A-Za-z_]+");
  for (std::sregex_iterator word(text.begin(), text.end(), kWord), end; word != end; ++word) {
    if (has_unusual_prefix(word->str()))
      throw InvalidArgument(
          fmt::format("'{}' would be read as a prefix and another unit; {}", word->str(), kExamples));
    add_if_currency(word->str());
  }
  Unit unit = text.empty() ? Unit(nullptr, ut_free) : parse(text);
  if (!unit) throw InvalidArgument(fmt::format("'{}' is no unit that UDUNITS-2 knows; {}", text, kExamples));
  require_plain_divisors(text);
  return unit;
}

bool has_angle(const Unit& unit) {
  std::array<char, 256> definition{};
  ut_format(unit.get(), definition.data(), definition.size() - 1, UT_ASCII | UT_DEFINITION);
  return std::string_view(definition.data()).find("rad") != std::string_view::npos;
}

std::pair<double, double> convert(const std::string& from, const std::string& to) {
  // The library's parser and status are global.
  static std::mutex in_use;
  const std::lock_guard lock(in_use);
  const Unit first = unit_named(from);
  const Unit second = unit_named(to);
  const std::unique_ptr<cv_converter, decltype(&cv_free)> converter(
      ut_get_converter(first.get(), second.get()), cv_free);
  if (!converter) throw DataError(fmt::format("'{}' and '{}' are not units of one quantity", from, to));
  // To UDUNITS a radian is the number 1, so 60 rpm would be 6.28 Hz.
  if (has_angle(first) != has_angle(second)) {
    throw DataError(fmt::format(
        "only one of '{}' and '{}' has an angle; write turn/s or rad/s for a rotation, or 1/min for a count",
        from, to));
  }
  const double offset = cv_convert_double(converter.get(), 0);
  // A long step keeps the offset's rounding out of the factor.
  const double factor = (cv_convert_double(converter.get(), 0x1p40) - offset) * 0x1p-40;
  const double at_one = cv_convert_double(converter.get(), 1);
  if (!std::isnormal(factor) ||
      !(std::abs(at_one - factor - offset) <= 1e-9 * (std::abs(factor) + std::abs(offset))))
    throw DataError(fmt::format("the conversion from '{}' to '{}' is not linear", from, to));
  return {factor, offset};
}

}  // namespace
}  // namespace hetra::modules

extern "C" HETRA_API hetra::modules::Convert* const hetra_module = hetra::modules::convert;
