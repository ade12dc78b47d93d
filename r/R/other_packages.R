# What emmeans and broom ask of a model.
# nolint start: object_name_linter. The generics are theirs.

model.frame.hetra <- function(formula, ...) formula$design$frame

without_bars <- function(node) {
  if (is_operator(node, "(") && is_operator(node[[2]], c("|", "||"))) return(NULL)
  if (!is_operator(node, c("+", "-")) || length(node) == 2) return(node)
  parts <- Filter(Negate(is.null), lapply(as.list(node)[-1], without_bars))
  needs_operator <- length(parts) == 2 || (length(parts) == 1 && is_operator(node, "-"))
  if (needs_operator) as.call(c(node[[1]], parts)) else parts[1][[1]]
}

# Of the fixed part.
terms.hetra <- function(x, ...) {
  formula <- x$formula
  formula[[3]] <- without_bars(x$design$sides$formula) %||% 1
  found <- terms(formula)
  whole <- attr(x$design$frame, "terms")
  places <- match(vapply(as.list(attr(found, "variables"))[-1], name_of, ""), names(x$design$frame))
  structure(found, predvars = attr(whole, "predvars")[c(1, places + 1)])
}

recover_data.hetra <- function(object, ...) {
  call <- object$call
  # emmeans looks here for a transformation of the response.
  call$formula <- object$formula
  if (!is.numeric(model.frame(object)[[1]])) call$formula[[2]] <- quote(y)
  call$offset <- NULL
  emmeans::recover_data(call, delete.response(terms(object)), object$na.action, frame = model.frame(object), ...)
}

emm_basis.hetra <- function(object, trms, xlev, grid, subgroup = NULL, ...) {
  place <- chosen_subgroup(object, subgroup)
  fitted <- model.frame(object)
  contrasts <- lapply(fitted[intersect(names(xlev), names(fitted))], function(values) {
    contrasts_of(as.factor(values)) %||% "contr.treatment"
  })
  columns_for <- function(frame) {
    model.matrix(trms, frame, contrasts.arg = contrasts[intersect(names(contrasts), names(frame))])
  }
  rows <- model.frame(trms, grid, na.action = na.pass, xlev = xlev)
  columns <- columns_for(rows)
  covariance <- whole_covariance(object, place)
  terms <- rownames(covariance)
  dropped <- r_names(object$design, unlist(object$details$dropped_terms))
  is_kept <- !colnames(columns) %in% dropped
  kept <- colnames(columns)[is_kept]
  if (!all(kept %in% terms)) fail("with a category of many levels, means need a model of at most 300 coefficients")
  estimated <- function(weights) {
    all <- matrix(0, nrow(weights), length(terms))
    all[, match(kept, terms)] <- weights
    run("contrasts", stored = object$stored, subgroup = place, weights = all)$values
  }
  estimates <- rep(NA_real_, ncol(columns))
  estimates[is_kept] <- estimated(diag(length(kept)))[, 1]
  basis <- estimability::all.estble
  if (!all(is_kept)) basis <- estimability::nonest.basis(columns_for(structure(fitted[names(rows)], terms = trms)))
  family <- family(object)
  list(
    X = columns, bhat = estimates, nbasis = basis, V = covariance[kept, kept, drop = FALSE],
    dffun = function(k, dfargs) dfargs$estimated(rbind(k))[, 3], dfargs = list(estimated = estimated),
    misc = if (family$family == "ordinal") list() else emmeans::.std.link.labels(family, list())
  )
}

as_tidy <- function(table) {
  rownames(table) <- NULL
  if (requireNamespace("tibble", quietly = TRUE)) tibble::as_tibble(table) else table
}

# With the columns of broom.mixed.
tidy.hetra <- function(x, effects = c("fixed", "ran_pars"), conf.int = FALSE, conf.level = 0.95, exponentiate = FALSE,
                       ...) {
  effects <- match.arg(effects, c("fixed", "ran_pars", "ran_vals"), several.ok = TRUE)
  parts <- list()
  if ("fixed" %in% effects) {
    fixed <- c(list(cond = coefficient_table(x)), submodel_tables(x))
    parts <- Map(function(component, table) {
      table <- cbind(effect = "fixed", component, at_level(table, conf.level))
      table$statistic <- table$estimate / table$std.error
      if (exponentiate) {
        scaled <- c("estimate", "conf.low", "conf.high")
        table[scaled] <- exp(table[scaled])
        table$std.error <- table$std.error * table$estimate
      }
      table
    }, names(fixed)[vapply(fixed, nrow, 0) > 0], fixed[vapply(fixed, nrow, 0) > 0])
  }
  variances <- variance_table(x)
  if (conf.level != 0.95) variances$conf.low <- variances$conf.high <- rep(NA_real_, nrow(variances))
  if ("ran_pars" %in% effects && nrow(variances) > 0) parts$ran_pars <- cbind(effect = "ran_pars", variances)
  if ("ran_vals" %in% effects) {
    levels <- ranef(x)
    parts <- c(parts, Map(function(group, own) {
      at_level(level = conf.level, data.frame(
        effect = "ran_vals", group, level = rownames(own), term = rep(names(own), each = nrow(own)),
        estimate = unlist(own), std.error = unlist(attr(own, "std.errors")), df = Inf
      ))
    }, names(levels), levels))
  }
  columns <- c(
    "effect", if (length(submodel_tables(x)) > 0) "component", "group", if ("ran_vals" %in% effects) "level",
    if (length(subgroup_names(x)) > 1) "subgroup", "term", "estimate", "std.error", "statistic", "df", "p.value",
    if (conf.int) c("conf.low", "conf.high")
  )
  as_tidy(do.call(rbind, lapply(unname(parts), function(table) {
    table[setdiff(columns, names(table))] <- NA
    table[columns]
  })))
}

glance.hetra <- function(x, ...) {
  as_tidy(data.frame(
    nobs = nobs(x), sigma = sigma(x), logLik = x$details$log_likelihood, AIC = x$details$aic, BIC = x$details$bic,
    subgroups = length(subgroup_names(x))
  ))
}
# nolint end
