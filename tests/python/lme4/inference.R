# Rscript inference.R > inference.json: lmerTest's and emmeans' inference on trial.csv, which this script also makes.
# It needs lmerTest, emmeans, car, nlme and jsonlite.
suppressMessages({
  library(lmerTest)
  library(emmeans)
  library(splines)
})
invisible(Sys.setlocale("LC_COLLATE", "C"))
emm_options(lmer.df = "satterthwaite")

set.seed(30)
trial <- expand.grid(visit = 1:6, id = 1:30)
of_people <- function(values) sample(values, 30, replace = TRUE)[trial$id]
trial <- within(trial, {
  arm <- of_people(c("drug", "drug", "high", "placebo"))
  site <- of_people(c("n", "s", "w", "e", "c"))
  urban <- of_people(c(TRUE, FALSE))
  phase <- c("a", "a", "b", "b", "c", "c")[visit]
  x <- round(rnorm(180, 10), 2)
  noise <- as.vector(replicate(30, arima.sim(list(ar = -0.5), 6)))
  y <- round(x + (arm == "high") * visit / 2 + rnorm(30)[id] + rnorm(30, sd = 0.4)[id] * visit + noise +
               rnorm(5)[factor(site)], 2)
  k <- rpois(180, exp(0.5 + (arm == "high") / 2 + rnorm(30, sd = 0.5)[id]))
  z <- round(runif(180), 2)
  rm(noise)
})[sort(sample(180, 160)), ]
trial$x[c(5, 50, 90)] <- NA
trial$y[c(7, 70)] <- NA
write.csv(trial, "trial.csv", row.names = FALSE, quote = FALSE)
trial <- read.csv("trial.csv")

tight <- list(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10))
fitted_by <- function(formula, ...) {
  suppressMessages(lmerTest::lmer(as.formula(formula), trial, control = do.call(lme4::lmerControl, tight), ...))
}
rows_of <- function(table) unname(as.matrix(table))
tests_of <- function(fit, type) {
  found <- anova(fit, type = type)
  lapply(split(found[c("F value", "NumDF", "DenDF", "Pr(>F)")], rownames(found)), function(row) unname(unlist(row)))
}

designs <- c(
  "y ~ x + arm * phase + (visit | id) + (1 | site)", "y ~ arm * visit + (1 | site/id)",
  "y ~ arm * urban * phase + (1 | id)", "y ~ 0 + arm + arm:x + phase + (visit || id)",
  "y ~ poly(z, 2) * arm + (1 | id)"
)
inference <- sapply(designs, simplify = FALSE, function(formula) {
  fit <- fitted_by(formula)
  list(coefficients = rows_of(coef(summary(fit))[, 1:3]), iii = tests_of(fit, 3), ii = tests_of(fit, 2))
})

terms <- c(
  "urban / x", "relevel(factor(arm), ref = 'placebo')", "factor(arm, levels = c('high', 'placebo', 'drug'))",
  "ordered(phase)", "C(factor(arm), contr.sum)", "C(factor(arm), helmert)", "scale(x)", "scale(x, scale = FALSE)",
  "scale(x, center = 10, scale = 2)", "poly(z, degree = 3)", "ns(x, df = 3)", "bs(x, df = 5)",
  "bs(visit, knots = 3.5, degree = 2)", "ns(x, knots = c(9.5, 10.5))", "sin(2 * pi * visit / 6)",
  "I(arm != 'high' & visit <= 4)", "I(!urban & z > 0.5)", "arm + phase %in% arm", "I(site %in% c('n', 's'))",
  "dummy(arm, 'high'):visit",
  "I(visit %% 2)", "log(x, base = 2)", "I(visit - mean(visit))", ". - id - k - phase - site"
)
formulas <- sapply(paste("y ~", terms, "+ (1 | id)"), simplify = FALSE, function(formula) {
  fit <- fitted_by(formula)
  list(log_likelihood = as.numeric(logLik(fit)), estimates = I(unname(fixef(fit))), first = unname(fitted(fit)[1:3]))
})

fit <- fitted_by(designs[1])
means_of <- function(grid, method, adjust) {
  contrasts <- summary(emmeans::contrast(grid, method, adjust = adjust), infer = TRUE)
  numbers <- function(table) rows_of(Filter(is.numeric, as.data.frame(table)))
  list(means = numbers(summary(grid)), contrasts = numbers(contrasts))
}
counts <- glmer(k ~ arm * phase + (1 | id), trial, poisson, control = do.call(glmerControl, c(tight, tolPwrss = 1e-13)))
means <- suppressMessages(list(
  pairs = means_of(emmeans(fit, ~arm), "pairwise", "tukey"),
  cells = means_of(emmeans(fit, ~ arm * phase, at = list(x = 9)), "trt.vs.ctrl", "holm"),
  counts = means_of(emmeans(counts, ~arm), "pairwise", "none")
))
serial <- nlme::lme(y ~ x + visit, trial, ~ visit | id, nlme::corAR1(form = ~ visit | id), na.action = na.omit)
smaller <- fitted_by("y ~ x + arm + phase + (visit | id) + (1 | site)")
cat(jsonlite::toJSON(auto_unbox = TRUE, digits = I(7), list(
  inference = inference, formulas = formulas, means = means, covariance = rows_of(vcov(fit)),
  counts = rows_of(car::Anova(counts)), ratio = unname(unlist(suppressMessages(anova(smaller, fit))[2, 6:8])),
  serial = list(
    log_likelihood = as.numeric(logLik(serial)), correlation = unname(coef(serial$modelStruct$corStruct, FALSE))
  )
)), "\n", sep = "")
