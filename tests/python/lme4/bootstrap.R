# Rscript bootstrap.R > bootstrap.json: the percentiles of 4,000 replicates from lme4's bootMer.
# It needs lme4 and jsonlite.
suppressMessages(library(lme4))

percentiles <- function(fit) {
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
  list(percentile = unname(t(apply(drawn$t[, -errors], 2, bounds))), studentised = t(sapply(fixed, studentised)))
}

cat(jsonlite::toJSON(list(
  sleepstudy = percentiles(lmer(Reaction ~ Days + (Days | Subject), sleepstudy)),
  Penicillin = percentiles(lmer(diameter ~ 1 + (1 | plate) + (1 | sample), Penicillin)),
  cbpp = percentiles(glmer(cbind(incidence, size - incidence) ~ period + (1 | herd), cbpp, binomial))
), digits = I(5)), "\n", sep = "")
