# lme4's model, without the notes that advise another.
plain <- function(...) {
  call <- match.call(hetra)
  call[[1]] <- quote(hetra)
  call$max_subgroups <- 1
  suppressWarnings(eval(call, parent.frame()), "hetra_note")
}

tight_lmer <- function(formula, data, ...) {
  control <- lme4::lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10))
  do.call(lmerTest::lmer, list(formula, data, control = control, ...))
}

# Unbalanced, with a level that holds a colon and a name that needs backquotes.
trial <- function(seed = 1, rows = 400) {
  set.seed(seed)
  table <- data.frame(
    arm = factor(sample(c("placebo", "a:b", "NA"), rows, TRUE), c("placebo", "NA", "a:b")),
    dose = ordered(sample(c(10, 2, 5), rows, TRUE)), sex = sample(c("f", "m"), rows, TRUE),
    smokes = runif(rows) < 0.3, x = rnorm(rows), X = rnorm(rows), `body mass` = rnorm(rows, 70, 9),
    site = sample(25, rows, TRUE), rater = sample(letters[1:12], rows, TRUE), w = runif(rows, 0.5, 2),
    check.names = FALSE
  )
  table$eta <- 0.5 * table$x + (table$arm == "NA") + rnorm(25, 0, 0.8)[table$site] +
    rnorm(25, 0, 0.4)[table$site] * table$x + rnorm(12, 0, 0.5)[match(table$rater, letters)]
  table$y <- table$eta + rnorm(rows)
  table
}

# 60 shops, of which the first 20 have another slope.
shops <- function() {
  set.seed(2)
  table <- data.frame(shop = rep(1:60, each = 30), x = rnorm(1800), z = rnorm(1800))
  table$y <- table$z + (ifelse(table$shop <= 20, 4, -1) + rnorm(60, 0, 0.2)[table$shop]) * table$x +
    rnorm(60, 0, 0.5)[table$shop] + rnorm(1800)
  table
}
