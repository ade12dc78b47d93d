// The inverses of the links, as logarithms. They are NaN at a predictor that no mean has.
#pragma once

#include "hetra/family.hpp"
#include "shared/jet.hpp"

namespace hetra::backend {

using diffs::Link;

/// Of the mean, which may be a probability.
HETRA_HOST_DEVICE_CALL Jet log_mean(Link link, Jet predictor) {
  switch (link) {
    case Link::Identity:
      return logarithm(predictor);
    case Link::Inverse:
      return -logarithm(predictor);
    case Link::Logit:
      return -softplus(-predictor);
    case Link::Probit:
      return log_normal_below(predictor);
    case Link::Cloglog:
      return log_complement(-exponential(predictor));
    default:
      return predictor;
  }
}

/// Of one less that probability.
HETRA_HOST_DEVICE Jet log_rest(Link link, Jet predictor) {
  if (link == Link::Cloglog) return -exponential(predictor);
  return link == Link::Log ? log_complement(predictor) : log_mean(link, -predictor);
}

/// Near enough for a start. The probit is taken as the logit over 1.7.
HETRA_HOST_DEVICE double rough_predictor(Link link, double mean) {
  if (link == Link::Identity || link == Link::Inverse) return link == Link::Identity ? mean : 1 / mean;
  if (link == Link::Log || link == Link::Cloglog)
    return std::log(link == Link::Log ? mean : -std::log1p(-mean));
  return std::log(mean / (1 - mean)) / (link == Link::Probit ? 1.7 : 1);
}

}  // namespace hetra::backend
