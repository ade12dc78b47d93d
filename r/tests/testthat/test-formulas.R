test_that("coefficients have R's names and values, whatever the variables and contrasts", {
  table <- trial()
  table$summed <- C(table$arm, contr.sum)
  table$planned <- table$arm
  contrasts(table$planned) <- cbind(drug = c(-2, 1, 1) / 3, which = c(0, -0.5, 0.5))
  halved <- function(x) x / 2
  outside <- rev(table$x)
  formulas <- c(
    y ~ arm * sex + smokes, y ~ dose * x + X, y ~ 0 + arm + arm:x, y ~ summed * sex, y ~ planned * x,
    y ~ `body mass` * arm + log(`body mass`), y ~ poly(x, 3) * sex + splines::ns(X, 2), y ~ sex / arm,
    y ~ cut(x, c(-Inf, 0, 1, Inf)) + halved(X) + outside + (w > 1), y / 2 ~ scale(x) + offset(X), y ~ 0 + summed,
    y ~ (arm + sex + x)^2 - sex:x, y ~ C(arm, contr.treatment, base = 2) + factor(site)
  )
  for (formula in formulas) {
    ours <- plain(formula, table)
    theirs <- lm(formula, table)
    expect_equal(coef(ours), coef(theirs), tolerance = 1e-7)
    expect_equal(vcov(ours), vcov(theirs), tolerance = 1e-6)
    expect_equal(predict(ours), predict(theirs), tolerance = 1e-7)
  }
})

test_that("contrasts come from the argument and from R's options", {
  table <- trial()
  given <- list(arm = "contr.helmert", sex = contr.sum, dose = contr.poly(3)[, 1, drop = FALSE])
  formula <- y ~ arm * sex + dose
  expect_equal(coef(plain(formula, table, contrasts = given)), coef(lm(formula, table, contrasts = given)))
  before <- options(contrasts = c("contr.sum", "contr.treatment"))
  on.exit(options(before))
  formula <- y ~ arm * smokes + dose + (1 | rater)
  expect_equal(fixef(plain(formula, table)), fixef(tight_lmer(formula, table)), tolerance = 1e-5)
})

test_that("the dot, subsets, weights, offsets and missing rows are as for lm", {
  table <- trial()[c("y", "x", "arm", "w", "X")]
  table$x[c(3, 9)] <- NA
  ours <- plain(y ~ . - w - X, table, weights = w, subset = arm != "NA", offset = X / 2, na.action = na.exclude)
  theirs <- lm(y ~ . - w - X, table, weights = w, subset = arm != "NA", offset = X / 2, na.action = na.exclude)
  expect_equal(coef(ours), coef(theirs))
  expect_equal(residuals(ours), residuals(theirs))
  expect_equal(nobs(ours), nobs(theirs))
  expect_error(hetra(y ~ x, table, na.action = na.fail), "missing values")
})

test_that("new rows get the fitted rows' bases and levels", {
  table <- trial()
  formula <- y ~ poly(x, 2) * dose + scale(X) + arm
  new <- transform(table[c(5, 1, 8), ], arm = as.character(arm), x = c(3, NA, 0))
  for (interval in c("none", "confidence", "prediction")) {
    theirs <- predict(lm(formula, table), new, interval = interval)
    expect_equal(predict(plain(formula, table), new, interval = interval), theirs, tolerance = 1e-7)
  }
  expect_error(predict(plain(formula, table), transform(new, arm = "other")), "never saw the category 'other'")
  expect_error(predict(plain(formula, table), new["x"]), "dose", class = "hetra_error")
})

test_that("faults are named", {
  table <- trial()
  expect_error(hetra(y ~ x + (1 | site), table, max_subgroup = 1), "no option 'max_subgroup'.*max_subgroups")
  expect_error(hetra(y ~ x + (1 | site), table, family = quasipoisson), "allow for overdispersion")
  expect_error(hetra(sex ~ x + (1 | site), table), 'family = "binomial"', class = "hetra_error")
  expect_error(hetra(y ~ x + (1 | site), table[0, ]), class = "hetra_error")
  expect_error(hetra(~x, table), "between the response")
})
