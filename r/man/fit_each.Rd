\name{fit_each}
\alias{fit_each}
\title{Fit one model to each of many responses}
\description{
  Fits thousands of genes, voxels or sensors that share a design in one call.
  Each gets the fit that it would get alone, without a search for subgroups.
}
\usage{
fit_each(formula, data, responses, family = gaussian, weights,
         contrasts = NULL, REML = TRUE, ...)
}
\arguments{
  \item{formula}{Its left side may be empty. Otherwise \code{y} stands there for
    each response, as in \code{log(y + 1) ~ x + (1 | subject)}.}
  \item{data, family, weights, contrasts, REML}{As for \code{\link{hetra}}.}
  \item{responses}{A matrix with a column for each response and a row for each
    of the data's, or the names of columns in the data. \code{NA} leaves a row
    out for that response alone.}
  \item{\dots}{The options of \command{hetra diffs fit-each}, such as
    \code{adjust = "holm"}.}
}
\value{
  A list. \code{coefficients} has a row for each response and term, with the p
  value adjusted across the responses. \code{models} has each response's
  variances, and the \code{reason} if it has no fit.
}
\examples{
design <- data.frame(subject = rep(1:20, 10), x = rnorm(200))
genes <- matrix(rnorm(200 * 50), 200) + rnorm(20)
head(fit_each(~ x + (1 | subject), design, genes)$coefficients)
}
