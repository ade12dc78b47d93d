# The random effects, and their variances.

domain_factor <- function(object) object$details$variances[[1]]$factor

varying_terms <- function(object) {
  r_names(object$design, field(object$details$subgroups[[1]]$coefficients, "term", ""))
}

# The library lists a factor's levels as they come, and R as it sorts them.
level_order <- function(object, factor, levels) {
  values <- object$design$frame[[factor]]
  if (is.numeric(values)) return(order(as.numeric(levels)))
  if (is.factor(values)) order(match(levels, levels(columns_of(values, factor)[[1]]))) else order(levels)
}

# From var_TERM|FACTOR and cor_TERM.TERM|FACTOR with the library's terms.
parameter_names <- function(design, names) {
  found <- r_names(design, names)
  for (k in grep("^(var|cor)_.*\\|", names)) {
    terms <- sub("^..._(.*)\\|[^|]*$", "\\1", names[k])
    cuts <- if (startsWith(names[k], "cor")) gregexpr(".", terms, fixed = TRUE)[[1]]
    named <- r_names(design, terms)
    for (cut in cuts) {
      both <- c(substr(terms, 1, cut - 1), substring(terms, cut + 1))
      if (all(unquoted(sub(".*:", "", both)) %in% names(design$names))) {
        named <- paste(r_names(design, both), collapse = ".")
      }
    }
    found[k] <- sub(terms, named, names[k], fixed = TRUE)
  }
  found
}

ranef.hetra <- function(object, ...) {
  as_effects <- function(factor, levels, terms, effects, errors) {
    rows <- level_order(object, factor, levels)
    framed <- function(cells) {
      as.data.frame(matrix(cells, length(levels), dimnames = list(levels, terms))[rows, , drop = FALSE])
    }
    structure(framed(effects), std.errors = framed(errors))
  }
  found <- list()
  domains <- object$domains
  if (length(domains$names) > 0) {
    effects <- domains$coefficients - domains$centres[domains$subgroup, , drop = FALSE]
    factor <- domain_factor(object)
    found[[factor]] <- as_effects(factor, domains$names, varying_terms(object), effects, domains$errors)
  }
  columns <- object$details$level_effects
  for (factor in unique(field(columns, "factor", ""))) {
    own <- Filter(function(column) column$factor == factor, columns)
    cells <- function(key) unlist(lapply(own, function(column) numbers(column[[key]])))
    terms <- r_names(object$design, field(own, "term", ""))
    found[[factor]] <- as_effects(factor, unlist(own[[1]]$names), terms, cells("effects"), cells("std_errors"))
  }
  found
}

coef.hetra <- function(object, ...) {
  effects <- ranef(object)
  fixed <- fixef(object)
  if (length(effects) == 0) return(fixed)
  # Where the subgroups differ, a level of a further factor has no one set of coefficients.
  if (is.matrix(fixed)) effects <- effects[1]
  lapply(effects, function(own) {
    rows <- if (is.matrix(fixed)) as.integer(subgroups(object)$subgroup) else rep(1, nrow(own))
    table <- data.frame(unname(rbind(fixed))[rows, , drop = FALSE], row.names = rownames(own))
    names(table) <- colnames(rbind(fixed))
    for (term in names(own)) table[[term]] <- (table[[term]] %||% 0) + own[[term]]
    table
  })
}

VarCorr.hetra <- function(x, sigma = 1, ...) { # nolint: object_name_linter. The generic is nlme's.
  as_covariance <- function(rows, terms) {
    covariance <- matrix(unlist(lapply(rows, numbers)), length(terms), dimnames = list(terms, terms))
    deviations <- setNames(sqrt(diag(covariance)), terms)
    structure(covariance, stddev = deviations, correlation = `diag<-`(covariance / tcrossprod(deviations), 1))
  }
  found <- list()
  if (length(x$domains$names) > 0) {
    found[[domain_factor(x)]] <- as_covariance(x$details$effect_covariance, varying_terms(x))
  }
  for (other in x$details$other_effects) {
    found[[other$factor]] <- as_covariance(other$covariance, r_names(x$design, unlist(other$terms)))
  }
  has_noise <- x$details$family == "gaussian" && !is.na(sigma(x))
  structure(found, sc = sigma(x), useSc = has_noise, class = "hetra_varcorr")
}

# nolint start: object_name_linter. The generic has these names.
as.data.frame.hetra_varcorr <- function(x, row.names = NULL, optional = FALSE, ...) {
  # nolint end
  rows <- Map(function(factor, own) {
    pairs <- which(lower.tri(own), arr.ind = TRUE)
    terms <- rownames(own)
    data.frame(
      grp = factor, var1 = c(terms, terms[pairs[, 2]]), var2 = c(rep(NA, length(terms)), terms[pairs[, 1]]),
      vcov = c(diag(own), own[pairs]), sdcor = c(attr(own, "stddev"), attr(own, "correlation")[pairs])
    )
  }, names(x), x)
  noise <- data.frame(grp = "Residual", var1 = NA, var2 = NA, vcov = attr(x, "sc")^2, sdcor = attr(x, "sc"))
  `rownames<-`(do.call(rbind, c(unname(rows), list(noise[attr(x, "useSc"), ]))), NULL)
}

print.hetra_varcorr <- function(x, digits = max(3, getOption("digits") - 2), ...) {
  table <- as.data.frame(x)
  table <- table[is.na(table$var2), ]
  correlations <- unlist(lapply(x, function(own) {
    vapply(seq_len(nrow(own)), function(k) {
      paste(sprintf("%5.2f", attr(own, "correlation")[k, seq_len(k - 1)]), collapse = " ")
    }, "")
  }))
  shown <- cbind(
    Groups = ifelse(duplicated(table$grp), "", table$grp), Name = ifelse(is.na(table$var1), "", table$var1),
    Variance = format(table$vcov, digits = digits), Std.Dev. = format(table$sdcor, digits = digits),
    Corr = if (any(nzchar(correlations))) c(correlations, "")[seq_len(nrow(table))]
  )
  print(`rownames<-`(shown, rep("", nrow(shown))), quote = FALSE)
  invisible(x)
}

# The standard deviations and correlations with their 95% intervals, under lme4's names.
variance_table <- function(object) {
  rows <- c(object$details$variances, object$details$correlations)
  factor <- field(rows, "factor", "")
  term <- r_names(object$design, field(rows, "term", ""))
  other <- r_names(object$design, field(rows, "other_term", ""))
  on_scale <- function(key) field(rows, key)^ifelse(nzchar(other), 1, 0.5)
  table <- list2DF(list(
    group = factor, estimate = on_scale("estimate"), conf.low = on_scale("lower"), conf.high = on_scale("upper"),
    term = ifelse(nzchar(other), paste0("cor__", term, ".", other), paste0("sd__", sub("^$", "Observation", term))),
    name = ifelse(nzchar(other), paste0("cor_", other, ".", term, "|", factor), paste0("sd_", term, "|", factor))
  ))
  table$name[!nzchar(term)] <- "sigma"
  table[order(!nzchar(term), match(factor, factor)), ]
}
