"""The likelihood-ratio test of two fits."""

from typing import TYPE_CHECKING, NamedTuple

from hetra import _core

if TYPE_CHECKING:
    from hetra.diffs import Fit

# Each fit is within about 1e-5 of its maximum.
ROUNDING = 1e-3


class LikelihoodRatio(NamedTuple):
    chi_square: float
    df: int
    p_value: float


def by_maximum_likelihood(fit: "Fit") -> "Fit":
    """REML likelihoods of different terms cannot be compared, and a search's likelihood is that of a mixture."""
    details = fit.details
    if details["method"] != "given" and len(details["subgroups"]) > 1:
        raise _core.InvalidArgument(
            "subgroups that a search chose have no chi-square test; compare the fits' bic, or use max_subgroups=1"
        )
    if details["likelihood"] == "ml" and not details["search"]:
        return fit
    again = fit._refitted(likelihood="ml", max_subgroups=1)
    if again is None:
        raise _core.InvalidArgument('a fit that holds no rows needs likelihood="ml" and max_subgroups=1 for this test')
    return again


def likelihood_ratio_test(one: "Fit", other: "Fit") -> LikelihoodRatio:
    """Whether the larger of two nested models fits better than chance would make it, as R's `anova` tests it.

    A REML fit is first repeated by maximum likelihood. Where the models differ in a variance, the true p value is
    smaller than this one, often by half.
    """
    for key in ("response", "family", "rows"):
        if one.details[key] != other.details[key]:
            raise _core.InvalidArgument(f"the fits differ in their {key}: {one.details[key]} and {other.details[key]}")
    smaller, larger = sorted(map(by_maximum_likelihood, (one, other)), key=lambda fit: int(fit.details["parameters"]))
    freedom = larger.details["parameters"] - smaller.details["parameters"]
    chi_square = 2 * (larger.log_likelihood - smaller.log_likelihood)
    if freedom == 0 or chi_square < -ROUNDING:
        raise _core.InvalidArgument("neither model contains the other; compare their aic or bic")
    chi_square = max(chi_square, 0.0)
    return LikelihoodRatio(chi_square, freedom, _core.chi_square_p_value(chi_square, freedom))
