#include <fmt/core.h>

#include "core/checks.hpp"
#include "hetra/diffs.hpp"
#include "hetra/spelling.hpp"
#include "shared/families.hpp"

namespace hetra::diffs {

std::span<const FamilyTraits> families() { return backend::Families::kTraits; }

double mean_at(Family family, double predictor) {
  backend::Families::visit(family, [&](auto entry) { predictor = entry.mean(predictor); });
  return predictor;
}

void Plan::validate() const {
  const FamilyTraits& traits = traits_of(family);
  const auto refuse = [](bool clashes, std::string_view one, std::string_view other,
                         std::string_view reason) {
    if (clashes) throw InvalidArgument(fmt::format("{} cannot be combined with {}: {}", one, other, reason));
  };
  const std::string of_family = spelt("family", traits.name);
  constexpr std::string_view kSums = "summaries in place of rows";
  const bool has_sums = source != Source::Rows;
  require(has_times || errors != Errors::Ar1,
          fmt::format("{} needs the rows' times, from {}", spelt("errors", "ar1"), spelt("time")));
  refuse(has_sums && !traits.has_noise, of_family, kSums,
         "each row's weight depends on the estimates, so no sums that are made before the fit can stand for "
         "the rows");
  refuse(has_sums && has_times, spelt("time"), kSums,
         "the sums that it needs depend on the correlation, which is known only after the fit");
  refuse(has_sums && !data_dependent_term.empty(), data_dependent_term, kSums,
         "its constants come from all rows, so each site's sums would be of another term");
  refuse(is_serial() && !traits.has_noise, of_family, spelt("time"),
         "AR(1) describes normal noise, and this family has none besides its own. Let the slope in time vary "
         "instead");
  refuse(noise_variance.value_or(1) != 1 && !traits.has_noise, of_family, spelt("noise-variance"),
         "its mean fixes a row's variance, so only the value 1 is possible");
  refuse(is_pairwise && source == Source::PooledSums, spelt("method", "pairwise"), "these summaries",
         "it needs each domain's own products of the global terms, and they pool them");
}

}  // namespace hetra::diffs
