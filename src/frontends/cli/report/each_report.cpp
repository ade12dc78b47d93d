#include <cfloat>

#include "frontends/cli/report/figures.hpp"
#include "frontends/cli/report/page.hpp"
#include "frontends/cli/report/reports.hpp"

namespace hetra::cli {
namespace {

/// The smallest p values, and an even sample of the others.
std::vector<Dot> volcano_of(const jobs::FittedEach& found, std::size_t term) {
  constexpr std::size_t kDotsOfEachKind = 1000;
  const diffs::ResponseFits& fits = found.fits;
  std::vector<Dot> all;
  for (std::size_t r = 0; r < found.responses.size(); ++r) {
    const std::size_t k = r * fits.terms.size() + term;
    if (fits.models[r].converged && !std::isnan(fits.p_values[k]))
      all.push_back({fits.coefficients[k].estimate, -std::log10(std::max(fits.p_values[k], DBL_MIN)),
                     fits.adjusted_p_values[k] < jobs::kFinding ? 1 : 0, found.responses[r]});
  }
  std::ranges::stable_sort(all, std::greater(), &Dot::y);
  std::vector<Dot> dots;
  for (std::size_t k = 0; k < all.size(); k += k < kDotsOfEachKind ? 1 : all.size() / kDotsOfEachKind)
    dots.push_back(all[k]);
  return dots;
}

}  // namespace

std::string each_report(const jobs::FittedEach& found) {
  constexpr std::size_t kMostFigures = 12;
  Page page("Many responses", found.heading());
  page.warnings(found.all_notes());
  page.table(found.findings_table().rows, "<>>><");
  const std::vector<std::string> groups{"Not a finding", "Finding"};
  const auto& terms = found.fits.terms;
  for (std::size_t t = 0; t < std::min(terms.size(), kMostFigures); ++t) {
    if (terms[t] == diffs::kInterceptName && terms.size() > 1) continue;
    page.heading(terms[t]);
    page.figure(
        scatter_plot(volcano_of(found, t), "Estimate", "\u2212log10 p", groups),
        fmt::format(
            "Each dot is a response whose fit has converged. A finding has an adjusted p value under {}. "
            "Past the thousand smallest p values, the dots are a sample.",
            jobs::kFinding));
  }
  return page.html();
}

}  // namespace hetra::cli
