test_that("a linear mixed model is lme4's, with lmerTest's tests", {
  table <- trial()
  formula <- y ~ arm * poly(X, 2) + dose + x + (x | site) + (1 | rater)
  ours <- plain(formula, table, weights = w)
  theirs <- tight_lmer(formula, table, weights = table$w)
  expect_equal(coef(summary(ours)), coef(summary(theirs)), tolerance = 1e-4)
  expect_equal(vcov(ours), as.matrix(vcov(theirs)), tolerance = 1e-4)
  expect_equal(as.data.frame(VarCorr(ours)), as.data.frame(VarCorr(theirs)), tolerance = 1e-4)
  expect_equal(ranef(ours), unclass(ranef(theirs)), tolerance = 1e-4, ignore_attr = c("std.errors", "postVar"))
  expect_equal(coef(ours), unclass(coef(theirs)), tolerance = 1e-4)
  expect_equal(logLik(ours), logLik(theirs), ignore_attr = "nall")
  expect_equal(c(AIC(ours), BIC(ours), sigma(ours)), c(AIC(theirs), BIC(theirs), sigma(theirs)), tolerance = 1e-5)
  expect_equal(residuals(ours), residuals(theirs), tolerance = 1e-4)
  expect_equal(predict(ours, table[1:9, ], re.form = NA), predict(theirs, table[1:9, ], re.form = NA), tolerance = 1e-4)
  expect_equal(anova(ours), anova(theirs)[3:6], tolerance = 1e-3, ignore_attr = "heading")
  # lmerTest leaves the weights out of the hypotheses of type II.
  ours <- anova(plain(formula, table), type = 2)
  expect_equal(ours, anova(tight_lmer(formula, table), type = 2)[3:6], tolerance = 1e-3, ignore_attr = "heading")
})

test_that("planned contrasts leave the tests of terms as they are", {
  table <- trial()
  formula <- y ~ arm * sex + (1 | site)
  planned <- plain(formula, table, contrasts = list(arm = cbind(c(-2, 1, 1), c(0, -1, 1))))
  expect_equal(anova(planned)[["F value"]], anova(tight_lmer(formula, table))[["F value"]], tolerance = 1e-5)
})

test_that("update and anova compare models by maximum likelihood", {
  larger <- plain(Reaction ~ Days + (Days | Subject), lme4::sleepstudy)
  smaller <- suppressWarnings(update(larger, . ~ . - Days), "hetra_note")
  theirs <- suppressMessages(anova(
    lme4::lmer(Reaction ~ (Days | Subject), lme4::sleepstudy), lme4::lmer(formula(larger), lme4::sleepstudy)
  ))
  found <- anova(larger, smaller)
  expect_equal(rownames(found), c("smaller", "larger"))
  expect_equal(as.matrix(found), as.matrix(theirs)[, names(found)], tolerance = 1e-5, ignore_attr = TRUE)
  expect_lt(anova(larger, smaller, bootstrap = 99)[2, "Pr(>Chisq)"], 0.02)
  expect_error(anova(larger, plain(Reaction ~ 1 + (1 | Subject), lme4::sleepstudy[-1, ])), "differ in their rows")
})

test_that("intervals have lme4's names, and set.seed decides the bootstrap", {
  fit <- plain(Reaction ~ Days + (Days | Subject), lme4::sleepstudy)
  names <- paste0(c("sd_(Intercept)", "sd_Days", "cor_Days.(Intercept)"), "|Subject")
  names <- c(names, "sigma", "(Intercept)", "Days")
  expect_equal(rownames(confint(fit)), names)
  set.seed(1)
  drawn <- confint(fit, method = "boot", nsim = 400)
  expect_equal(drawn[names[4:6], ], confint(fit)[4:6, ], tolerance = 0.03)
  expect_setequal(rownames(drawn), names)
  set.seed(1)
  expect_identical(confint(fit, method = "boot", nsim = 400), drawn)
  expect_equal(confint(plain(mpg ~ wt, mtcars), level = 0.8), confint(lm(mpg ~ wt, mtcars), level = 0.8))
})

test_that("R's families are glmer's", {
  table <- trial()
  table$ill <- factor(ifelse(table$y > 0.5, "ill", "well"), c("well", "ill"))
  table$count <- rpois(400, exp(table$eta))
  table$hits <- rbinom(400, 8, plogis(table$eta))
  cases <- list(
    list(ill ~ arm + x + (1 | site), binomial), list(y > 0 ~ x + (1 | site), binomial),
    list(cbind(hits, 8 - hits) ~ arm + x + (x | site) + (1 | rater), "binomial"),
    list(count ~ arm + x + (x | site) + (1 | rater), poisson())
  )
  for (case in cases) {
    ours <- plain(case[[1]], table, case[[2]], quadrature = 1)
    theirs <- lme4::glmer(case[[1]], table, case[[2]], control = lme4::glmerControl("bobyqa", tolPwrss = 1e-11))
    expect_equal(fixef(ours), fixef(theirs), tolerance = 1e-3)
    expect_equal(predict(ours), predict(theirs), tolerance = 1e-3)
    expect_equal(fitted(ours), fitted(theirs), tolerance = 1e-3)
    expect_equal(class(simulate(ours)$sim_1), sub("integer", "numeric", class(model.frame(ours)[[1]])))
  }
  probit <- binomial("probit")
  expect_equal(coef(plain(ill ~ x, table, probit)), coef(glm(ill ~ x, probit, table)), tolerance = 1e-5)
  table$cost <- rgamma(400, 5, 5 * (2 + table$w))
  expect_equal(coef(plain(cost ~ w, table, Gamma)), coef(glm(cost ~ w, Gamma, table)), tolerance = 1e-5)
})

test_that("hetra's own families are those of MASS", {
  table <- trial()
  table$grade <- cut(table$y, c(-Inf, 0, 1, Inf), c("a", "b", "c"), ordered_result = TRUE)
  ours <- plain(grade ~ arm + x, table, "ordinal")
  theirs <- MASS::polr(grade ~ arm + x, table)
  expect_equal(fixef(ours), coef(theirs), tolerance = 1e-4)
  expect_equal(predict(ours, type = "probs"), predict(theirs, type = "probs"), tolerance = 1e-4)
  expect_equal(levels(simulate(ours)$sim_1), c("a", "b", "c"))
  table$count <- rnbinom(400, 2, mu = exp(table$eta))
  ours <- plain(count ~ arm + x, table, "negative-binomial")
  theirs <- MASS::glm.nb(count ~ arm + x, table)
  expect_equal(c(coef(ours), sigma(ours)), c(coef(theirs), theirs$theta), tolerance = 1e-4)
  inflated <- plain(count ~ x + (1 | site), table, poisson, zero = ~ dose + log(w))
  expect_equal(rownames(summary(inflated)$submodels$zero), c("(Intercept)", "dose.L", "dose.Q", "log(w)"))
})

test_that("an overdispersed fit's covariance is the one that its tests take", {
  table <- trial()
  table$count <- rnbinom(400, 1, mu = exp(1 + table$x / 2))
  expect_warning(fit <- hetra(count ~ x, table, poisson), class = "hetra_overdispersion")
  expect_equal(sqrt(diag(vcov(fit))), coef(summary(fit))[, "Std. Error"])
  expect_true(all(diag(vcov(fit)) > 2 * diag(vcov(glm(count ~ x, poisson, table)))))
})

test_that("noise over time is nlme's", {
  ours <- plain(distance ~ age + (1 | Subject), nlme::Orthodont, time = "age", errors = "ar1")
  theirs <- nlme::lme(distance ~ age, nlme::Orthodont, ~ 1 | Subject, nlme::corAR1())
  expect_equal(c(logLik(ours)), c(logLik(theirs)), tolerance = 1e-6)
  dated <- transform(as.data.frame(nlme::Orthodont), day = as.Date("2020-01-01") + age)
  expect_equal(logLik(plain(distance ~ age + (1 | Subject), dated, time = "day", errors = "ar1")), logLik(ours))
})

test_that("drawn responses have the model's variances", {
  fit <- plain(Reaction ~ 1 + (1 | Subject), lme4::sleepstudy)
  variances <- as.data.frame(VarCorr(fit))$vcov
  expect_equal(mean(apply(simulate(fit, 2000, 1), 1, var)), sum(variances), tolerance = 0.02)
  expect_equal(mean(apply(simulate(fit, 2000, 1, re.form = NULL), 1, var)), variances[2], tolerance = 0.02)
  expect_identical(simulate(fit, 2, seed = 3), simulate(fit, 2, seed = 3))
  expect_equal(mean(residuals(fit, "simulated")), 0.5, tolerance = 0.1)
})

test_that("many responses get the fits that each would get alone", {
  table <- trial()
  table$x[2] <- NA
  responses <- cbind(first = table$y, flat = 1, third = replace(table$y^2, 7, NA))
  expect_warning(
    expect_warning(found <- fit_each(~ dose + x + (1 | site), table, responses), class = "hetra_dropped_rows"),
    "such as 'flat'"
  )
  for (name in c("first", "third")) {
    alone <- coef(summary(tight_lmer(y ~ dose + x + (1 | site), transform(table, y = responses[, name]))))
    own <- found$coefficients[found$coefficients$response == name, ]
    expect_equal(own$term, rownames(alone))
    expect_equal(as.matrix(own[3:6]), alone[, -4], tolerance = 1e-4, ignore_attr = TRUE)
  }
  expect_equal(found$models$nobs[-2], c(399, 398))
  expect_output(print(found), "dose.Q +2")
  logged <- fit_each(log(y + 20) ~ arm + (1 | site), table, c("y", "X"))
  alone <- tight_lmer(log(y + 20) ~ arm + (1 | site), table)
  expect_equal(logged$coefficients$estimate[1:3], unname(fixef(alone)), tolerance = 1e-6)
})
