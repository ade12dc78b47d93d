test_that("subgroups are found, and no method mistakes one for all", {
  fit <- hetra(y ~ z + x + (x | shop), shops())
  found <- subgroups(fit)
  expect_equal(found$domain, as.character(1:60))
  expect_equal(as.integer(found$subgroup), rep(2:1, c(20, 40)))
  expect_equal(fixef(fit)[, "x"], c(`1` = -1, `2` = 4), tolerance = 0.05)
  expect_equal(coef(fit)$shop$x, rep(c(4, -1), c(20, 40)), tolerance = 0.15)
  expect_true("subgroup2:x" %in% intersect(rownames(confint(fit)), rownames(anova(fit))))
  expect_error(vcov(fit), "has 2 subgroups")
  expect_error(emmeans::emmeans(fit, "x"), "has 2 subgroups")
  expect_equal(sqrt(vcov(fit, subgroup = 2)["x", "x"]), coef(summary(fit))["subgroup2:x", 2])
  expect_equal(summary(emmeans::emtrends(fit, ~1, "x", subgroup = 2))$x.trend, fixef(fit, 2)[["x"]], tolerance = 1e-6)
  expect_output(print(summary(fit)), "shop has 2 subgroups, of the sizes 40, 20")
  expect_equal(unique(broom::tidy(fit)$subgroup), c("1", "2", NA))
})

test_that("one population has none", {
  fit <- hetra(y ~ z + x + (x | shop), shops()[601:1800, ])
  expect_equal(nlevels(subgroups(fit)$subgroup), 1)
  expect_named(fixef(fit), c("(Intercept)", "z", "x"))
})

test_that("a few rows place a new domain", {
  table <- shops()
  fit <- hetra(y ~ z + x + (x | shop), table[table$shop > 1, ])
  expect_warning(predict(fit, table[11:30, ]), class = "hetra_new_domains")
  expect_error(predict(fit, table[11:30, ], allow.new.levels = FALSE), "levels that the fit lacks")
  expect_lt(mean((predict(fit, table[11:30, ], calibrate = table[1:10, ]) - table$y[11:30])^2), 2)
})

test_that("given subgroups keep their names", {
  table <- transform(shops(), kind = ifelse(shop <= 20, "city", "town"))
  fit <- hetra(y ~ z + x + (x | shop), table, subgroups = "kind")
  expect_equal(fixef(fit, "city")[["x"]], 4, tolerance = 0.05)
  expect_equal(predict(fit, table[1:3, 1:3]), predict(fit)[1:3])
})

test_that("every plot is drawn", {
  fit <- hetra(y ~ z + x + (x | shop), shops())
  for (which in c("residuals", "simulated", "effects", "subgroups")) {
    file <- tempfile()
    pdf(file, compress = FALSE)
    plot(fit, which, main = "Ours")
    dev.off()
    expect_gt(sum(grepl(" c$", readLines(file, warn = FALSE), useBytes = TRUE)), 4 * 59)
  }
})
