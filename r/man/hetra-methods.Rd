\name{hetra-methods}
\alias{hetra-methods}
\alias{anova.hetra}
\alias{confint.hetra}
\alias{fixef}
\alias{fixef.hetra}
\alias{plot.hetra}
\alias{predict.hetra}
\alias{ranef}
\alias{residuals.hetra}
\alias{simulate.hetra}
\alias{VarCorr}
\alias{vcov.hetra}
\title{Methods for a fit}
\description{
  Besides these, a fit has \code{summary}, \code{coef}, \code{ranef},
  \code{VarCorr}, \code{sigma}, \code{logLik}, \code{AIC}, \code{fitted} and
  \code{update}. It works with \pkg{emmeans}, and with \code{tidy} and
  \code{glance} of \pkg{broom}.
}
\usage{
\method{fixef}{hetra}(object, subgroup = NULL, ...)
\method{vcov}{hetra}(object, subgroup = NULL, ...)
\method{confint}{hetra}(object, parm, level = 0.95, method = c("Wald", "boot"),
        nsim = NULL, ...)
\method{anova}{hetra}(object, ..., type = NULL, bootstrap = 0)
\method{predict}{hetra}(object, newdata = NULL,
        type = c("link", "response", "probs"), re.form = NULL,
        interval = c("none", "confidence", "prediction"), effects = NULL,
        calibrate = NULL, allow.new.levels = TRUE, ...)
\method{residuals}{hetra}(object, type = c("response", "pearson", "simulated"), ...)
\method{simulate}{hetra}(object, nsim = 1, seed = NULL, re.form = NA, ...)
\method{plot}{hetra}(x, which = c("residuals", "simulated", "effects", "subgroups"),
     ...)
}
\arguments{
  \item{object, x}{A fit.}
  \item{subgroup}{The name of one. Where a fit has several, \code{fixef} gives a
    row for each, and \code{vcov} and \code{emmeans} need this argument.}
  \item{parm, level}{The parameters, and their intervals' level. Standard
    deviations, correlations and the bootstrap have only the level 0.95.}
  \item{method}{Wald's intervals with Satterthwaite's degrees of freedom, or
    those of a parametric bootstrap.}
  \item{nsim}{The number of replicates; for the bootstrap by default 500.}
  \item{type}{For \code{anova}, 2 or 3, which is the default. For
    \code{predict}, the scale; \code{"probs"} is for an ordinal response. A
    Pearson residual is in its row's own standard deviations, and a simulated
    one is uniform if the model is right.}
  \item{bootstrap}{Replicates for the p values of a comparison of models.}
  \item{newdata}{By default the fitted rows.}
  \item{re.form}{\code{NULL} takes the fitted random effects. With \code{NA},
    predictions have none, and simulations draw new ones.}
  \item{interval}{A 95\% interval for the linear predictor, or for the response.
    That of a binomial response is for its probability.}
  \item{effects}{In place of \code{re.form}: \code{"domain"}, \code{"subgroup"}
    or \code{"population"}.}
  \item{calibrate}{Rows with their responses, which place new domains.}
  \item{allow.new.levels}{Whether a new domain gets the population's prediction,
    with a warning, or is an error.}
  \item{seed}{By default it comes from R's generator.}
  \item{which}{The kind of plot.}
  \item{\dots}{For \code{anova}, nested models to compare, which are first
    fitted again by maximum likelihood. For \code{plot}, graphical parameters.
    Otherwise the library's options.}
}
\examples{
fit <- hetra(distance ~ age * Sex + (1 | Subject), nlme::Orthodont)
anova(fit)
anova(fit, update(fit, . ~ . - age:Sex))
confint(fit)
predict(fit, data.frame(age = 15, Sex = "Male", Subject = "M01"),
        interval = "prediction")
}
