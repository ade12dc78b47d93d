# The fixed coefficients, and the subgroups that they may differ between.

subgroup_names <- function(object) field(object$details$subgroups, "name", "")

# Its place. Only a fit without subgroups has one that goes without saying.
chosen_subgroup <- function(object, subgroup) {
  names <- subgroup_names(object)
  if (is.null(subgroup) && length(names) > 1) {
    fail(
      "the fit has ", length(names), " subgroups, whose coefficients differ; choose one with subgroup = \"", names[1],
      "\", or fit the plain model with max_subgroups = 1"
    )
  }
  place <- match(subgroup %||% names, names)
  if (length(place) != 1 || is.na(place)) fail("the subgroups are ", toString(names, width = 200))
  place
}

estimate_table <- function(design, rows) {
  error <- field(rows, "adjusted_std_error")
  list2DF(list(
    term = r_names(design, field(rows, "term", "")), estimate = field(rows, "estimate"),
    std.error = ifelse(is.na(error), field(rows, "std_error"), error), df = field(rows, "df", Inf),
    p.value = field(rows, "p_value"), conf.low = field(rows, "lower"), conf.high = field(rows, "upper")
  ))
}

# In the formula's order. The `subgroup` is NA where a coefficient holds for all, and `name` then has no prefix.
coefficient_table <- function(object) {
  details <- object$details
  parts <- c(list(details$global), lapply(details$subgroups, `[[`, "coefficients"))
  rows <- unlist(parts, recursive = FALSE)
  table <- estimate_table(object$design, rows)
  table$subgroup <- rep(c(NA, if (length(parts) > 2) subgroup_names(object) else NA), lengths(parts))
  table$name <- ifelse(is.na(table$subgroup), table$term, paste0("subgroup", table$subgroup, ":", table$term))
  place <- match(field(rows, "term", ""), unlist(details$terms))
  table <- table[order(place, na.last = FALSE), ]
  table[!is.na(sort(place, na.last = FALSE)) | !is.na(table$subgroup), ]
}

# Of the thresholds, the zeros and the dispersion, as far as the model has them.
submodel_tables <- function(object) {
  parts <- object$details[intersect(c("thresholds", "zero", "log_dispersion"), names(object$details))]
  lapply(parts, estimate_table, design = object$design)
}

fixef.hetra <- function(object, subgroup = NULL, ...) {
  table <- coefficient_table(object)
  of_subgroup <- function(name) {
    own <- table[table$subgroup %in% c(NA, name), ]
    setNames(own$estimate, own$term)
  }
  names <- subgroup_names(object)
  if (is.null(subgroup) && length(names) > 1) return(do.call(rbind, sapply(names, of_subgroup, simplify = FALSE)))
  of_subgroup(names[chosen_subgroup(object, subgroup)])
}

# Of all the terms that the library has, also those that it holds at zero.
whole_covariance <- function(object, place) {
  found <- run("covariance", stored = object$stored, subgroup = place)
  terms <- r_names(object$design, unlist(details_of(found)$terms))
  structure(found$values, dimnames = list(terms, terms))
}

vcov.hetra <- function(object, subgroup = NULL, ...) {
  covariance <- whole_covariance(object, chosen_subgroup(object, subgroup))
  terms <- names(fixef(object, subgroup))
  if (!all(terms %in% rownames(covariance))) {
    fail("a fit with a category of many levels has the covariances only of up to 300 coefficients")
  }
  covariance[terms, terms, drop = FALSE]
}

# The columns conf.low and conf.high at another level.
at_level <- function(table, level) {
  half_width <- qt((1 + level) / 2, table$df) * table$std.error
  table$conf.low <- table$estimate - half_width
  table$conf.high <- table$estimate + half_width
  table
}

bootstrap_intervals <- function(object, replicates, options) {
  if (is.null(object$details$bootstrap) || !is.null(replicates)) {
    options <- c(list(bootstrap = replicates %||% 500, seed = drawn_seed()), options)
    object <- refitted(object, options)
  }
  rows <- object$details$bootstrap$intervals
  names <- field(rows, "name", "")
  bounds <- cbind(field(rows, "lower"), field(rows, "upper"))
  is_variance <- startsWith(names, "var_") & !names %in% unlist(object$details$terms)
  bounds[is_variance, ] <- sqrt(bounds[is_variance, ])
  names <- parameter_names(object$design, names)
  names[is_variance] <- sub("^var_", "sd_", sub("^var_Residual$", "sigma", names[is_variance]))
  `rownames<-`(bounds, names)
}

confint.hetra <- function(object, parm, level = 0.95, method = c("Wald", "boot"), nsim = NULL, ...) {
  if (match.arg(method) == "boot") {
    if (level != 0.95) fail("the bootstrap's intervals have the level 0.95")
    bounds <- bootstrap_intervals(object, nsim, list(...))
  } else {
    fixed <- at_level(coefficient_table(object), level)
    variances <- variance_table(object)[level == 0.95, ]
    bounds <- cbind(c(variances$conf.low, fixed$conf.low), c(variances$conf.high, fixed$conf.high))
    rownames(bounds) <- c(variances$name, fixed$name)
  }
  colnames(bounds) <- paste(format(100 * c(1 - level, 1 + level) / 2, trim = TRUE, digits = 3), "%")
  if (missing(parm)) bounds else bounds[parm, , drop = FALSE]
}

subgroups <- function(object) {
  if (!inherits(object, "hetra") || length(object$domains$names) == 0) {
    fail("only a fit with random effects has domains, which may fall into subgroups")
  }
  domains <- object$domains
  table <- data.frame(
    domain = domains$names, subgroup = factor(domains$subgroup, labels = subgroup_names(object)),
    probability = c(domains$probability), outlier = domains$names %in% unlist(object$details$outliers)
  )
  if (!is.null(domains$suggested)) table$suggested <- factor(domains$suggested)
  table <- table[level_order(object, domain_factor(object), domains$names), ]
  `rownames<-`(table, NULL)
}
