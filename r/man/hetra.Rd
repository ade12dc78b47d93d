\name{hetra}
\alias{hetra}
\alias{subgroups}
\title{Fit a mixed model, and find subgroups among its domains}
\description{
  \code{hetra} fits a formula as \pkg{lme4} writes it. The levels of the first
  grouping factor are the \emph{domains}. It then looks for subgroups of domains
  that share the coefficients before the first bar, and adopts them only on
  evidence. With \code{max_subgroups = 1} the result is always lme4's model.
}
\usage{
hetra(formula, data = NULL, family = gaussian, weights, subset,
      na.action = getOption("na.action"), offset, contrasts = NULL,
      REML = TRUE, ...)
subgroups(object)
}
\arguments{
  \item{formula, data, weights, subset, na.action, offset, contrasts}{As for
    \code{\link{lm}}, with bars such as \code{(1 + t | subject)} for random
    effects.}
  \item{family}{\code{gaussian}, \code{binomial}, \code{poisson} or \code{Gamma}
    with a link, as for \code{\link{glm}}; or \code{"negative-binomial"},
    \code{"negative-binomial-linear"} or \code{"ordinal"}, whose response is an
    ordered factor.}
  \item{REML}{Whether a Gaussian fit takes the restricted likelihood.}
  \item{\dots}{The options of \command{hetra diffs fit}, with underscores. The
    usual ones are \code{max_subgroups}, the formulas \code{zero} and
    \code{dispersion}, \code{hurdle}, \code{link}, \code{quadrature},
    \code{bootstrap}, \code{seed}, \code{errors}, \code{threads} and
    \code{device}. \code{time}, \code{subgroups} and \code{domain} each name a
    column.}
  \item{object}{A fit.}
}
\details{
  The library's notes are warnings of the class \code{hetra_note}, and of a
  class for their kind, such as \code{hetra_overdispersion}. Its errors have the
  class \code{hetra_error}.

  Like that of \code{lm}, a fit holds the rows that it was made from, so share
  it only as you would share those.
}
\value{
  A fit, for \link[=hetra-methods]{the usual methods}. Its element
  \code{details} is the command line's JSON.

  \code{subgroups} gives a row for each domain: its \code{subgroup}, the
  \code{probability} of that, whether it is an \code{outlier}, and its place
  among any subgroups that are only \code{suggested}.
}
\examples{
fit <- hetra(distance ~ age + Sex + (age | Subject), nlme::Orthodont)
summary(fit)
head(subgroups(fit))
}
