site <- function(centre, rows = 300) {
  a <- rnorm(rows, centre)
  soil <- sample(c("clay", "sand"), rows, TRUE)
  kind <- factor(a > centre, labels = c("low", "high"))
  data.frame(a, b = rnorm(rows, -centre), soil, y = centre * a + (soil == "clay"), kind)
}

filled <- function(target) {
  set.seed(1)
  market <- tempfile()
  for (centre in c(-4, 4)) {
    table <- site(centre)[c("a", "b", "soil", target)]
    spec <- hetra_spec(table, exclude = target)
    market_add(market, paste("at", centre), hetra_train(table, target), spec, tag = "soil")
  }
  market
}

test_that("the right model is found and reused", {
  market <- filled("y")
  expect_equal(market_list(market, tag = "soil")$name, c("at -4", "at 4"))
  mine <- site(4)
  found <- market_search(market, mine[1:3])
  expect_true(found$match)
  expect_equal(found$learnwares$name[1], "at 4")
  reused <- suppressWarnings(market_reuse(market, mine[-(1:40), 1:3], mine[1:40, 1:4], target = "y", intervals = TRUE))
  expect_named(reused, c("prediction", "learnware", "covered", "lower", "upper"))
  expect_equal(rownames(reused), as.character(41:300))
  expect_lt(mean((reused$prediction - mine$y[-(1:40)])^2), var(mine$y) / 10)
  market_remove(market, "at 4")
  expect_warning(found <- market_search(market, mine[1:3]), "another unit")
  expect_false(found$match)
  expect_error(market_reuse(market, mine[1:3]), "no match", class = "hetra_error")
})

test_that("a classifier gives a factor and probabilities", {
  mine <- site(-4)
  reused <- suppressWarnings(market_reuse(filled("kind"), mine[1:3], probabilities = TRUE))
  expect_gt(mean(reused$prediction == as.character(mine$kind)), 0.9)
  expect_equal(reused$p_high + reused$p_low, rep(1, 300))
})

test_that("files and values are interchangeable", {
  table <- site(0)[1:4]
  files <- tempfile(c("table", "spec", "model", "market"))
  write.csv(table, files[1], row.names = FALSE)
  hetra_spec(files[1], files[2], exclude = "y")
  model <- unserialize(serialize(hetra_train(table, "y", files[3]), NULL))
  first <- market_add(files[4], "one", files[3], files[2])
  expect_equal(market_add(files[4], "two", model, files[2])$sha256, first$sha256)
  expect_error(market_add(files[4], "three", lm(y ~ a, table), files[2]), "hetra_train")
  expect_error(hetra_spec(data.frame(a = I(list(1, 2)))), "one number, word or date")
})
