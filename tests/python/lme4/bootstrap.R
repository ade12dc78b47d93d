# Rscript bootstrap.R > bootstrap.json: the percentiles and the intervals of 4,000 replicates from lme4's bootMer.
# It needs lme4 and jsonlite.
suppressMessages(library(lme4))

recorded <- function(fit) {
  values <- function(each) {
    parts <- as.data.frame(VarCorr(each))
    c(fixef(each), ifelse(is.na(parts$var2), parts$vcov, parts$sdcor), sqrt(diag(as.matrix(vcov(each)))))
  }
  drawn <- suppressWarnings(suppressMessages(bootMer(fit, values, nsim = 4000, seed = 1)))
  bounds <- function(x) unname(quantile(x, c(0.025, 0.975), type = 6, na.rm = TRUE))
  fixed <- seq_along(fixef(fit))
  errors <- length(drawn$t0) - length(fixed) + fixed
  studentised <- function(k) {
    bounds(drawn$t0[k] - drawn$t0[errors[k]] * (drawn$t[, k] - drawn$t0[k]) / drawn$t[, errors[k]])
  }
  corrected <- function(k) {
    levels <- pnorm(2 * max(0, qnorm(mean(drawn$t[, k] < drawn$t0[k]))) + qnorm(c(0.025, 0.975)))
    unname(quantile(drawn$t[, k], levels, type = 6))
  }
  percentile <- unname(t(apply(drawn$t[, -errors], 2, bounds)))
  intervals <- percentile
  variances <- length(fixed) + which(is.na(as.data.frame(VarCorr(fit))$var2))
  intervals[variances, ] <- t(sapply(variances, corrected))
  if (isLMM(fit)) intervals[fixed, ] <- t(sapply(fixed, studentised))
  list(percentiles = percentile, intervals = intervals)
}

cat(jsonlite::toJSON(list(
  sleepstudy = recorded(lmer(Reaction ~ Days + (Days | Subject), sleepstudy)),
  Penicillin = recorded(lmer(diameter ~ 1 + (1 | plate) + (1 | sample), Penicillin)),
  cbpp = recorded(glmer(cbind(incidence, size - incidence) ~ period + (1 | herd), cbpp, binomial))
), digits = I(5)), "\n", sep = "")
