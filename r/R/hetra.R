# Fitting one response, or many.

# R's and glmmTMB's names for the library's families.
family_names <- c(
  gaussian = "gaussian", binomial = "binomial", poisson = "poisson", Gamma = "gamma",
  nbinom2 = "negative-binomial", nbinom1 = "negative-binomial-linear"
)

# The options `family` and `link`.
family_options <- function(family) {
  if (identical(family, "Gamma")) family <- Gamma
  if (is.function(family)) family <- family()
  if (is.character(family)) {
    return(list(family = if (family %in% names(family_names)) family_names[[family]] else tolower(family)))
  }
  if (!inherits(family, "family")) fail("the family is one such as binomial, binomial(\"probit\") or \"ordinal\"")
  if (startsWith(family$family, "quasi")) {
    fail("there is no ", family$family, " family; the tests of poisson and binomial allow for overdispersion")
  }
  if (!family$family %in% names(family_names)) {
    fail("there is no family ", family$family, "; family = \"negative-binomial\" estimates the dispersion itself")
  }
  list(family = family_names[[family$family]], link = family$link)
}

model_options <- function(family, is_reml, given) {
  # A factor's levels are its own, even where two differ only in case.
  options <- c(family_options(family), spellings = "keep")
  # As for glmer, only a Gaussian fit can be restricted.
  if (isFALSE(is_reml)) options$likelihood <- "ml"
  with_options(options, given)
}

two_sided <- function(formula, environment) {
  formula <- as.formula(formula, environment)
  if (length(formula) != 3) fail("a ~ must stand between the response and the terms")
  formula
}

# Gives the object the library's fit of its design.
with_fit <- function(object) {
  design <- object$design
  # The object holds the rows anyway, so the model need not hide those of small domains.
  options <- c(design$options, keep_rows = TRUE)
  found <- run("fit", table = table_of(design), options = options, reword = rewording(design))
  object$details <- details_of(found$result)
  object$kinds <- strsplit(found$result$kinds, "\n", fixed = TRUE)[[1]]
  object$stored <- found$stored
  object$domains <- found[c("names", "subgroup", "suggested", "probability", "coefficients", "errors", "centres")]
  structure(object, class = "hetra")
}

# nolint start: object_name_linter. These are R's own names.
hetra <- function(formula, data = NULL, family = gaussian, weights, subset, na.action = getOption("na.action"), offset,
                  contrasts = NULL, REML = TRUE, ...) {
  # nolint end
  call <- match.call()
  formula <- two_sided(formula, parent.frame())
  options <- model_options(family, REML, list(...))
  design <- design_of(formula, data, call, options, na.action %||% na.omit, contrasts)
  with_fit(list(call = call, formula = formula, design = design, na.action = attr(design$frame, "na.action")))
}

fit_each <- function(formula, data, responses, family = gaussian, weights, contrasts = NULL,
                     REML = TRUE, ...) { # nolint: object_name_linter. That is lme4's name.
  if (is.character(responses) && !is.matrix(responses)) {
    lacking <- setdiff(responses, names(data))
    if (length(lacking) > 0) fail("the data have no column '", lacking[1], "'")
    responses <- as.data.frame(data)[responses]
  }
  responses <- as.matrix(responses)
  if (!is.numeric(responses) && !is.logical(responses)) fail("the responses must be numbers")
  if (!is.double(responses)) storage.mode(responses) <- "double"
  formula <- as.formula(formula, parent.frame())
  if (length(formula) == 2) formula[2:3] <- list(quote(y), formula[[2]])
  options <- model_options(family, REML, list(...))
  design <- design_of(formula, data, match.call(), options, na.pass, contrasts, has_response = FALSE)
  names <- colnames(responses) %||% as.character(seq_len(ncol(responses)))
  reword <- function(text) {
    # The library counts the columns from 0.
    place <- regexpr("(?<=such as ')[0-9]+(?=')", text, perl = TRUE)
    regmatches(text, place) <- names[as.integer(regmatches(text, place)) + 1]
    rewording(design)(text)
  }
  found <- run("fit_each", table = table_of(design), responses = responses, options = design$options, reword = reword)

  terms <- r_names(design, found$terms)
  colnames(found$coefficients) <- c("estimate", "std.error", "df", "p.value", "adj.p.value")
  colnames(found$models) <- c("nobs", "converged", "logLik", parameter_names(design, found$parameters))
  models <- data.frame(response = names, found$models, reason = found$reasons, check.names = FALSE)
  models$converged <- models$converged == 1
  structure(class = "hetra_each", list(
    coefficients = data.frame(response = rep(names, each = length(terms)), term = terms, found$coefficients),
    models = models, formula = formula, details = details_of(found$result)
  ))
}

print.hetra_each <- function(x, ...) {
  cat(nrow(x$models), " ", x$details$family, " responses: ", deparse1(x$formula), "\n\n", sep = "")
  terms <- factor(x$coefficients$term, unique(x$coefficients$term))
  counted <- function(passes) tapply(passes, terms, sum, na.rm = TRUE)
  print(cbind(
    Tested = counted(!is.na(x$coefficients$p.value)), `p < 0.05` = counted(x$coefficients$p.value < 0.05),
    `Adjusted p < 0.05` = counted(x$coefficients$adj.p.value < 0.05)
  ))
  invisible(x)
}
