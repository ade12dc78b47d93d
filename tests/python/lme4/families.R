# Rscript families.R, in this folder: makes wards.csv, and records other packages' fits of it in families.json.
# It needs glmmTMB, lme4, ordinal, nlme, emmeans and jsonlite.
library(nlme)

set.seed(5)
wards <- expand.grid(visit = 1:6, id = 1:50)
n <- nrow(wards)
wards$arm <- c("drug", "placebo")[1 + wards$id %% 2]
wards$rater <- sample(8, n, replace = TRUE)
wards$x <- round(rnorm(n), 2)
wards$w <- sample(3, n, replace = TRUE)
wards$size <- 4 + sample(8, n, replace = TRUE)
is_drug <- wards$arm == "drug"
eta <- 0.4 * is_drug + (0.3 + rnorm(50, 0, 0.3)[wards$id]) * wards$x +
  rnorm(50, 0, 0.6)[wards$id] + rnorm(8, 0, 0.3)[wards$rater]
is_kept <- runif(n) > plogis(-1 + 0.8 * wards$x)
wards$count <- rnbinom(n, mu = exp(1.2 + eta), size = ifelse(is_drug, 2, 5))
wards$sparse <- wards$count * is_kept
wards$cost <- signif(rgamma(n, 4) / 4 * exp(2 + eta / 2), 4)
wards$paid <- wards$cost * is_kept
wards$yes <- as.integer(runif(n) < plogis(3 * eta - 1))
wards$hits <- rbinom(n, wards$size, plogis(eta)) * is_kept
wards$grade <- as.integer(cut(2 * eta + rlogis(n), c(-Inf, -1, 0.5, 2, Inf)))
noise <- c(replicate(50, arima.sim(list(ar = 0.5), 6)))
wards$y <- round(2 * eta + noise * (1 + is_drug) * (0.5 + wards$visit / 6), 3)
wards <- wards[runif(n) > 0.12, ]
write.csv(wards, "wards.csv", row.names = FALSE, quote = FALSE)

case <- function(formula, options, fit, terms, ...) {
  list(
    formula = formula, options = options, log_likelihood = c(logLik(fit)),
    terms = unname(terms[, 1:2, drop = FALSE]), ...
  )
}

tmb_families <- list(
  "negative-binomial" = "nbinom2", "negative-binomial-linear" = "nbinom1",
  gamma = "ziGamma", poisson = "poisson", binomial = "binomial",
  gaussian = "gaussian"
)
tmb <- function(formula, family, link = "log", ...) {
  options <- list(family = family, link = link, quadrature = 1, ...)
  name <- tmb_families[[family]]
  if (isTRUE(options$hurdle)) name <- paste0("truncated_", name)
  maker <- get(name, asNamespace("glmmTMB"))
  given <- function(text, usual) if (is.null(text)) usual else as.formula(text)
  table <- wards
  table$prior <- if (is.null(options$weights)) 1 else wards$w
  arguments <- list(
    as.formula(formula), table, maker(link = link),
    ziformula = given(options$zero, ~0),
    dispformula = given(options$dispersion, ~1), weights = table$prior
  )
  if (link == "identity" && family != "gaussian") {
    arguments$start <- list(beta = c(8, 0, 0))
  }
  if (link == "inverse") {
    arguments$start <- list(beta = c(0.1, 0, 0), theta = -4)
  }
  fit <- do.call(glmmTMB::glmmTMB, arguments)
  if (!fit$sdr$pdHess) stop(formula, " with ", family, " and ", link)
  found <- coef(summary(fit))
  # Its Pearson residuals leave out the dispersion of the other two families.
  is_scaled <- is.null(options$zero) && is.null(options$weights) &&
    !family %in% c("gamma", "gaussian")
  means <- as.data.frame(emmeans::emmeans(fit, "arm", data = table))
  case(
    formula, options, fit, found$cond,
    parameters = attr(logLik(fit), "df"),
    zero = if (!is.null(found$zi)) unname(found$zi[, 1:2, drop = FALSE]),
    log_dispersion = I(unname(glmmTMB::fixef(fit)$disp)),
    first = predict(fit, type = "response")[1:4],
    pearson = if (is_scaled) residuals(fit, "pearson")[1:4],
    means = cbind(means[[2]], means$SE)
  )
}

ranked <- function(formula, link, nodes = 1) {
  table <- wards
  table$grade <- factor(table$grade)
  has_bar <- grepl("|", formula, fixed = TRUE)
  maker <- if (has_bar) ordinal::clmm else ordinal::clm
  arguments <- list(as.formula(formula), data = table, link = link)
  if (has_bar) {
    arguments$nAGQ <- nodes
    arguments$control <- ordinal::clmm.control(gradTol = 1e-12, maxIter = 500)
    # What clm and the textbooks call cloglog, clmm fits under this name.
    if (link == "cloglog") arguments$link <- "loglog"
  }
  fit <- do.call(maker, arguments)
  found <- coef(summary(fit))
  options <- list(family = "ordinal", link = link, quadrature = nodes)
  case(formula, options, fit, found[-(1:3), ], thresholds = found[1:3, 1:2])
}

integrated <- function(link, nodes) {
  formula <- "yes ~ arm + x + (1 | id)"
  fit <- lme4::glmer(
    formula, wards, binomial(link), nAGQ = nodes,
    control = lme4::glmerControl("bobyqa", tolPwrss = 1e-13)
  )
  options <- list(family = "binomial", link = link, quadrature = nodes)
  case(formula, options, fit, coef(summary(fit)))
}

noisy <- function(formula, options, fit) {
  case(formula, options, fit, summary(fit)$tTable)
}

one <- function(response) paste(response, "~ arm + x + (1 | id)")
two <- function(response) paste(response, "~ arm + x + (x | id) + (1 | rater)")
by_arm <- varIdent(form = ~ 1 | arm)
by_visit <- function(method) {
  fit <- nlme::gls(
    y ~ arm + x, wards, nlme::corSymm(form = ~ visit | id),
    nlme::varIdent(form = ~ 1 | visit), method = method
  )
  options <- list(
    domain = "id", time = "visit", errors = "unstructured",
    likelihood = tolower(method)
  )
  noisy("y ~ arm + x", options, fit)
}

cases <- list(
  tmb(two("count"), "negative-binomial"),
  tmb(one("count"), "negative-binomial", dispersion = "~ arm", weights = "w"),
  tmb("count ~ arm + x + offset(log(w))", "negative-binomial"),
  tmb(two("count"), "negative-binomial-linear"),
  tmb(paste(one("sparse"), "+ (1 | rater)"), "poisson", zero = "~ x"),
  tmb(one("sparse"), "negative-binomial", zero = "~ x"),
  tmb(one("sparse"), "negative-binomial-linear", zero = "~ x"),
  tmb(one("sparse"), "poisson", zero = "~ x", hurdle = TRUE),
  tmb(one("sparse"), "negative-binomial", zero = "~ x", hurdle = TRUE),
  tmb(two("cost"), "gamma"),
  tmb(one("cost"), "gamma", "inverse"),
  tmb(one("cost"), "gamma", "identity"),
  tmb(one("paid"), "gamma", zero = "~ x", dispersion = "~ arm"),
  tmb(one("cost"), "gaussian"),
  tmb(one("y"), "gaussian", "identity", dispersion = "~ x", likelihood = "ml"),
  tmb(two("yes"), "binomial", "probit"),
  tmb(one("yes"), "binomial", "cloglog"),
  tmb(one("cbind(hits, size - hits)"), "binomial", "logit", zero = "~ x"),
  ranked(one("grade"), "logit"),
  ranked(one("grade"), "logit", 7),
  ranked("grade ~ arm + x + (1 | id) + (1 | rater)", "probit"),
  ranked(one("grade"), "cloglog"),
  ranked("grade ~ arm + x", "logit"),
  ranked("grade ~ arm + x", "cloglog"),
  integrated("logit", 3),
  integrated("logit", 15),
  integrated("probit", 25),
  noisy(
    "y ~ arm + x + (x | id)", list(dispersion = "~ arm"),
    lme(y ~ arm + x, wards, ~ x | id, weights = by_arm)
  ),
  noisy(
    one("y"), list(dispersion = "~ arm", time = "visit", errors = "ar1"),
    lme(y ~ arm + x, wards, ~ 1 | id, corCAR1(form = ~visit), by_arm)
  ),
  noisy(
    "y ~ arm + x", list(domain = "id", time = "visit", errors = "ar1"),
    gls(y ~ arm + x, wards, corCAR1(form = ~ visit | id))
  ),
  noisy(
    "y ~ arm + x", list(dispersion = "~ visit"),
    gls(y ~ arm + x, wards, weights = varExp(form = ~visit))
  ),
  noisy("y ~ 0 + arm + x", list(tests = "iii"), gls(y ~ 0 + arm + x, wards)),
  by_visit("REML"),
  by_visit("ML")
)

lines <- vapply(cases, function(each) {
  jsonlite::toJSON(
    Filter(length, each), auto_unbox = TRUE, digits = I(8), matrix = "rowmajor"
  )
}, "")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "families.json")
