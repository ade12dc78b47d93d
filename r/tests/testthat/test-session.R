in_new_session <- function(code) {
  script <- tempfile()
  writeLines(c(sprintf(".libPaths(%s)", deparse1(.libPaths())), "library(hetra)", code), script)
  system2(file.path(R.home("bin"), "Rscript"), script, stdout = TRUE, env = "R_TESTS=", timeout = 120)
}

test_that("a fit survives saveRDS", {
  table <- trial()
  fit <- plain(y ~ arm + poly(X, 2) + (x | site) + (1 | rater), table)
  file <- tempfile()
  for (version in 2:3) {
    saveRDS(list(fit, table), file, version = version)
    in_new_session(c(
      sprintf("file <- %s", deparse(file)), "fit <- readRDS(file)[[1]]",
      "saveRDS(list(predict(fit, readRDS(file)[[2]]), vcov(fit), ranef(fit), simulate(fit, 2, 1)), file)"
    ))
    expect_equal(readRDS(file), list(predict(fit, table), vcov(fit), ranef(fit), simulate(fit, 2, 1)))
  }
  fit$stored <- as.raw(c(123, 0))
  expect_error(predict(fit), class = "hetra_error")
})

test_that("Ctrl-C stops a fit, and the session goes on", {
  printed <- in_new_session(c(
    "table <- data.frame(g = 1:500, x = rnorm(50000), y = rpois(50000, 2))",
    # Without the brackets only the kill would be in the background, and come while system() ignores the signal.
    "system(sprintf('(sleep 1; kill -INT %d)', Sys.getpid()), wait = FALSE)",
    "tryCatch(hetra(y ~ x + (x | g), table, poisson, bootstrap = 1e5), interrupt = function(found) cat('stopped\\n'))",
    "cat(round(coef(hetra(mpg ~ wt, mtcars))[[2]], 2), '\\n')"
  ))
  expect_equal(trimws(printed), c("stopped", "-5.34"))
})

test_that("a note is a warning with its kind, in R's names", {
  table <- transform(trial(), twice = 2 * x)
  expect_warning(fit <- hetra(y ~ x + twice, table), "twice", class = "hetra_dropped_terms")
  expect_named(coef(fit), c("(Intercept)", "x"))
  expect_warning(hetra(y ~ x + poly(x, 2), table), "poly(x, 2)1", fixed = TRUE)
})

test_that("names in any encoding stay as they are", {
  names <- c(iconv("Z\u00fcrich", "UTF-8", "latin1"), "\u6771\u4eac", "say \"hi\"\\", "", "Total")
  table <- transform(trial(), town = factor(names[site %% 5 + 1], names))
  expect_equal(coef(plain(y ~ town, table)), coef(lm(y ~ town, table)))
  expect_equal(rownames(ranef(plain(y ~ x + (1 | town), table))$town), replace(names, 4, "\"\""))
})
