// The inverses of the links, as logarithms. They are NaN at a predictor that no mean has.
#pragma once

#include "hetra/family.hpp"
#include "shared/jet.hpp"

namespace hetra::backend {

using diffs::Link;

/// Of a mean that has no upper bound.
template <class J>
HETRA_HOST_DEVICE J log_positive_mean(Link link, J predictor) {
  if (link == Link::Log) return predictor;
  return (link == Link::Inverse ? -1.0 : 1.0) * logarithm(predictor);
}

/// Of a probability where `is_event`, and elsewhere of one less that.
template <class J, class Mask>
HETRA_HOST_DEVICE_CALL J log_chance(Link link, J predictor, Mask is_event) {
  if (link == Link::Logit) return -softplus(choose(is_event, -predictor, predictor));
  if (link == Link::Probit) return log_normal_below(choose(is_event, predictor, -predictor));
  const J simple = link == Link::Log ? predictor : -exponential(predictor);
  const Mask is_other = link == Link::Log ? !is_event : is_event;
  return J::Math::any(is_other) ? choose(is_other, log_complement(simple), simple) : simple;
}

/// Of either kind of mean.
HETRA_HOST_DEVICE Jet log_mean(Link link, Jet predictor) {
  return link == Link::Identity || link == Link::Inverse ? log_positive_mean(link, predictor)
                                                         : log_chance(link, predictor, true);
}

/// Near enough for a start. The probit is taken as the logit over 1.7.
HETRA_HOST_DEVICE double rough_predictor(Link link, double mean) {
  if (link == Link::Identity || link == Link::Inverse) return link == Link::Identity ? mean : 1 / mean;
  if (link == Link::Log || link == Link::Cloglog)
    return std::log(link == Link::Log ? mean : -std::log1p(-mean));
  return std::log(mean / (1 - mean)) / (link == Link::Probit ? 1.7 : 1);
}

}  // namespace hetra::backend
