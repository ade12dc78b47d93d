# Likelihoods, and tests of terms and of whole models.

nobs.hetra <- function(object, ...) object$details$rows

logLik.hetra <- function(object, ...) {
  details <- object$details
  structure(details$log_likelihood, df = details$parameters, nobs = details$rows, class = "logLik")
}

sigma.hetra <- function(object, ...) {
  details <- object$details
  if (startsWith(details$family, "negative-binomial")) return(details$family_dispersion %||% NA_real_)
  if (!details$family %in% c("gaussian", "gamma")) return(1)
  sqrt(details$family_dispersion %||% if (is.null(details$log_dispersion)) details$noise_variance %||% NA else NA_real_)
}

family.hetra <- function(object, ...) {
  name <- object$details$family
  link <- object$details$link
  if (name %in% family_names[1:4]) return(get(names(family_names)[family_names == name])(link = make.link(link)))
  structure(c(list(family = name, link = link), make.link(link)), class = "family")
}

# The same rows with other options. The notes that the fit has given are not given again.
refitted <- function(object, options) {
  object$design$options <- with_options(object$design$options, options)
  without_notes(object$kinds, with_fit(object))
}

by_maximum_likelihood <- function(object) {
  is_chosen <- length(subgroup_names(object)) > 1 && object$details$method != "given"
  if (object$details$likelihood == "ml" || is_chosen) return(object)
  refitted(object, list(likelihood = "ml", max_subgroups = 1, bootstrap = NULL))
}

as_anova <- function(table, heading) structure(table, heading = heading, class = c("anova", "data.frame"))

term_tests <- function(object, type) {
  tests <- object$details$tests
  wanted <- c("2" = "ii", "3" = "iii", ii = "ii", iii = "iii")[tolower(type %||% object$design$options$tests %||% 3)]
  if (is.na(wanted)) fail("the type of the tests is 2 or 3")
  if (any(field(tests, "type", "") != wanted)) {
    tests <- refitted(object, list(tests = unname(wanted), bootstrap = NULL))$details$tests
  }
  names <- r_names(object$design, field(tests, "term", ""))
  subgroup <- field(tests, "subgroup", "")
  table <- data.frame(
    NumDF = field(tests, "df"), DenDF = field(tests, "denominator_df", Inf), `F value` = field(tests, "f_value"),
    `Pr(>F)` = field(tests, "p_value"), check.names = FALSE,
    row.names = paste0(ifelse(nzchar(subgroup), paste0("subgroup", subgroup, ":"), ""), names)
  )
  if (all(is.infinite(table$DenDF))) {
    table <- setNames(data.frame(field(tests, "chi_square"), table[c(1, 4)]), c("Chisq", "Df", "Pr(>Chisq)"))
  }
  as_anova(table, sprintf("Type %s tests of %s\n", toupper(wanted), object$design$response))
}

anova.hetra <- function(object, ..., type = NULL, bootstrap = 0) {
  fits <- list(object, ...)
  if (length(fits) == 1) return(term_tests(object, type))
  if (!all(vapply(fits, inherits, NA, "hetra"))) fail("all the models must be fitted by hetra()")
  given <- as.list(substitute(list(object, ...)))[-1]
  names(fits) <- make.unique(ifelse(vapply(given, is.name, NA), as.character(given), paste("Model", seq_along(fits))))
  fits <- lapply(fits, by_maximum_likelihood)
  fits <- fits[order(vapply(fits, function(fit) fit$details$parameters, 0))]
  tests <- lapply(seq_along(fits)[-1], function(k) {
    design <- fits[[k]]$design
    found <- details_of(run(
      "compare", stored = fits[[k - 1]]$stored, larger = fits[[k]]$stored, table = if (bootstrap > 0) table_of(design),
      options = if (bootstrap > 0) list(bootstrap = bootstrap, seed = drawn_seed()), reword = rewording(design)
    ))
    if ((found$chi_square_error %||% 0) > 0.05 * found$chi_square) {
      text <- sprintf("the Krylov solver leaves an error of up to %.2f in the chi-square", found$chi_square_error)
      note(text, "poor_approximation")
    }
    found
  })
  details <- lapply(fits, `[[`, "details")
  table <- data.frame(
    npar = field(details, "parameters"), AIC = field(details, "aic"), BIC = field(details, "bic"),
    logLik = field(details, "log_likelihood"), Chisq = c(NA, field(tests, "chi_square")),
    Df = c(NA, field(tests, "df")), `Pr(>Chisq)` = c(NA, field(tests, "p_value")), check.names = FALSE
  )
  formulas <- paste0(names(fits), ": ", vapply(fits, function(fit) deparse1(fit$formula), ""))
  as_anova(table, c(paste0("Likelihood-ratio tests", if (bootstrap > 0) ", with p values by the bootstrap"), formulas))
}
