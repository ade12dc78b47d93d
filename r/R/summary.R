# A fit in print and in pictures.

# As lmerTest's and glm's summaries have it.
coefficient_matrix <- function(table) {
  is_normal <- all(is.infinite(table$df))
  statistic <- table$estimate / table$std.error
  matrix <- cbind(table$estimate, table$std.error, if (!is_normal) table$df, statistic, table$p.value)
  columns <- if (is_normal) c("z value", "Pr(>|z|)") else c("df", "t value", "Pr(>|t|)")
  `dimnames<-`(matrix, list(table$name %||% table$term, c("Estimate", "Std. Error", columns)))
}

print_heading <- function(fit) {
  details <- fit$details
  method <- if (details$likelihood == "reml") "REML" else "maximum likelihood"
  if (length(fit$domains$names) > 0 && !is.null(details$quadrature)) {
    method <- if (details$quadrature > 1) paste0(details$quadrature, "-node quadrature") else "Laplace's approximation"
  }
  error <- if (details$log_likelihood_error > 0) sprintf(" +- %.2f", details$log_likelihood_error) else ""
  cat(
    sprintf("hetra model: %s, %s link, fitted by %s\n", details$family, details$link, method),
    sprintf("Formula: %s\n", deparse1(fit$formula)),
    sprintf("%s rows; logLik %.2f%s, AIC %.2f, BIC %.2f\n", format(details$rows, big.mark = ",", scientific = FALSE),
            details$log_likelihood, error, details$aic, details$bic),
    if (!is.null(fit$na.action)) sprintf("(%s)\n", naprint(fit$na.action)),
    if (!details$converged) sprintf("It has not converged: %s\n", details$stop_reason),
    if (details$errors == "ar1") sprintf("The noise is AR(1), with the correlation %.4g\n", details$autocorrelation),
    sep = ""
  )
  variances <- VarCorr(fit)
  if (length(variances) > 0) {
    cat("\nRandom effects:\n")
    print(variances)
  } else if (attr(variances, "useSc")) {
    cat("Residual standard error:", format(sigma(fit), digits = 4), "\n")
  }
  if (length(details$subgroups) > 1) {
    cat(sprintf(
      "\n%s has %d subgroups, of the sizes %s\n", domain_factor(fit), length(details$subgroups),
      toString(field(details$subgroups, "size"), width = 60)
    ))
  } else if (!is.null(details$suggested)) {
    text <- sprintf("The search suggests %d subgroups, but they are not adopted: %s.", details$suggested$subgroups,
                    details$suggested$reason)
    cat("", strwrap(in_r_spelling(text)), sep = "\n")
  }
}

print.hetra <- function(x, digits = max(3, getOption("digits") - 3), ...) {
  print_heading(x)
  cat("\nFixed effects:\n")
  print(fixef(x), digits = digits)
  invisible(x)
}

summary.hetra <- function(object, ...) {
  visits <- object$details$visit_covariance
  if (!is.null(visits)) {
    names <- unlist(visits$visits)
    visits <- matrix(unlist(visits$matrix), length(names), dimnames = list(names, names))
  }
  structure(class = "hetra_summary", list(
    fit = object, coefficients = coefficient_matrix(coefficient_table(object)), varcor = VarCorr(object),
    sigma = sigma(object), logLik = logLik(object), visit_covariance = visits,
    submodels = lapply(submodel_tables(object), coefficient_matrix)
  ))
}

print.hetra_summary <- function(x, digits = max(3, getOption("digits") - 3), ...) {
  print_heading(x$fit)
  titles <- c(
    fixed = "Fixed effects", thresholds = "Thresholds", log_dispersion = "Logarithm of the dispersion",
    zero = if (isTRUE(x$fit$details$hurdle)) "Log odds of a zero" else "Log odds of an extra zero"
  )
  tables <- c(list(fixed = x$coefficients), x$submodels)
  for (part in names(tables)) {
    cat("\n", titles[[part]], ":\n", sep = "")
    printCoefmat(tables[[part]], digits, cs.ind = 1:2, tst.ind = ncol(tables[[part]]) - 1, signif.stars = FALSE, ...)
  }
  if (!is.null(x$visit_covariance)) {
    cat("\nCovariance of the visits:\n")
    print(x$visit_covariance, digits = digits)
  }
  invisible(x)
}

# With the caller's settings before these.
draw <- function(plotter, own, ...) do.call(plotter, with_options(own, list(...)))

plot_subgroups <- function(fit, ...) {
  table <- subgroups(fit)
  own <- coef(fit)[[1]][varying_terms(fit)]
  colour <- table$suggested %||% table$subgroup
  if (ncol(own) == 1) own <- cbind(Rank = rank(own[[1]], ties.method = "first"), own)
  axes <- list(x = own[[1]], y = own[[2]], xlab = names(own)[1], ylab = names(own)[2])
  draw(plot, c(axes, list(col = as.integer(colour), pch = ifelse(table$outlier, 4, 19))), ...)
  title <- if (is.null(table$suggested)) "Subgroup" else "Suggested, not adopted"
  graphics::legend("topleft", levels(colour), col = seq_len(nlevels(colour)), pch = 19, title = title, bty = "n")
}

plot_effects <- function(fit, ...) {
  effects <- unlist(ranef(fit), recursive = FALSE)
  if (length(effects) == 0) fail("the model has no random effects; plot its \"residuals\" or \"simulated\" ones")
  before <- graphics::par(mfrow = c(ceiling(length(effects) / 3), min(length(effects), 3)))
  on.exit(graphics::par(before))
  for (name in names(effects)) {
    draw(qqnorm, list(y = effects[[name]], main = name, ylab = "Effect", xlab = "Normal quantile"), ...)
    qqline(effects[[name]])
  }
}

plot.hetra <- function(x, which = c("residuals", "simulated", "effects", "subgroups"), ...) {
  switch(match.arg(which),
    residuals = {
      draw(plot, list(x = fitted(x), y = residuals(x, "pearson"), xlab = "Fitted", ylab = "Pearson residual"), ...)
      graphics::abline(h = 0)
    },
    simulated = {
      found <- sort(residuals(x, "simulated"))
      draw(plot, list(x = ppoints(found), y = found, xlab = "Uniform quantile", ylab = "Simulated residual"), ...)
      graphics::abline(0, 1)
    },
    effects = plot_effects(x, ...),
    subgroups = plot_subgroups(x, ...)
  )
  invisible(x)
}
