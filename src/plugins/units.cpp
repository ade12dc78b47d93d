#include "plugins/units.hpp"

#include <fmt/core.h>
#include <udunits2.h>

#include <cmath>
#include <cstdlib>
#include <memory>
#include <mutex>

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

/// Each becomes a base unit of its own, so that EUR/m2 converts to EUR/ft2, and not to USD/m2.
void add_currencies(const std::string& text) {
  constexpr const char* kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_";
  for (std::size_t at = text.find_first_of(kLetters), end = 0; at != std::string::npos;
       at = text.find_first_of(kLetters, end)) {
    end = text.find_first_not_of(kLetters, at);
    const std::string word = text.substr(at, end - at);
    if (word.size() != 3 || word.find_first_not_of(kLetters, 0, 26) != std::string::npos || parse(word))
      continue;
    ut_map_symbol_to_unit(word.c_str(), UT_ASCII, Unit(ut_new_base_unit(unit_system()), ut_free).get());
  }
}

Unit unit_named(const std::string& text) {
  add_currencies(text);
  Unit unit = text.empty() ? Unit(nullptr, ut_free) : parse(text);
  if (!unit) {
    throw InvalidArgument(
        fmt::format("'{}' is no unit that UDUNITS-2 knows; it writes them as m2, ft2, km/h, mi/h, "
                    "kW.h, lb, min, degC and degF",
                    text));
  }
  return unit;
}

std::pair<double, double> convert(const std::string& from, const std::string& to) {
  // The library's parser and status are global.
  static std::mutex in_use;
  const std::lock_guard lock(in_use);
  const Unit first = unit_named(from);
  const std::unique_ptr<cv_converter, decltype(&cv_free)> converter(
      ut_get_converter(first.get(), unit_named(to).get()), cv_free);
  if (!converter) throw DataError(fmt::format("'{}' and '{}' are not units of one quantity", from, to));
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
