test_that("emmeans gives what it gives for lme4's fits", {
  table <- trial()
  table <- table[!(table$arm == "NA" & table$dose == 2), ]
  for (formula in c(y ~ arm * sex + poly(x, 2) + (1 | site), log(y + 9) ~ arm * dose + offset(X / 9) + (1 | site))) {
    means <- function(fit, ...) suppressMessages(emmeans::emmeans(fit, "arm", type = "response", ...))
    ours <- means(plain(formula, table, contrasts = list(arm = "contr.sum")), data = table)
    theirs <- means(suppressMessages(tight_lmer(formula, table)), lmer.df = "satterthwaite", data = table)
    expect_equal(data.frame(ours), data.frame(theirs), tolerance = 1e-4)
    expect_equal(data.frame(pairs(ours)), data.frame(pairs(theirs)), tolerance = 1e-4)
  }
  ours <- plain(cbind(incidence, size - incidence) ~ period, lme4::cbpp[lme4::cbpp$herd %in% 2:4, ], binomial)
  theirs <- glm(formula(ours), binomial, lme4::cbpp[lme4::cbpp$herd %in% 2:4, ])
  expect_equal(
    data.frame(emmeans::emmeans(ours, ~period, type = "response")),
    data.frame(emmeans::emmeans(theirs, ~period, type = "response")), tolerance = 1e-4
  )
})

test_that("broom's tables are those of lm, and have the variances", {
  found <- broom::tidy(plain(mpg ~ wt + factor(cyl), mtcars), "fixed", conf.int = TRUE, conf.level = 0.9)
  theirs <- broom::tidy(lm(mpg ~ wt + factor(cyl), mtcars), conf.int = TRUE, conf.level = 0.9)
  expect_equal(found[names(theirs)], theirs, tolerance = 1e-6)
  fit <- plain(Reaction ~ Days + (Days | Subject), lme4::sleepstudy)
  found <- broom::tidy(fit, c("ran_pars", "ran_vals"))
  expect_equal(found$term[1:4], c("sd__(Intercept)", "sd__Days", "cor__(Intercept).Days", "sd__Observation"))
  expect_equal(found$estimate[1:4], c(24.7407, 5.9221, 0.0656, 25.5918), tolerance = 1e-4)
  theirs <- as.data.frame(ranef(tight_lmer(formula(fit), lme4::sleepstudy)))
  expect_equal(found$std.error[-(1:4)], theirs$condsd, tolerance = 1e-4)
  expect_equal(broom::glance(fit)$AIC, AIC(fit))
})
