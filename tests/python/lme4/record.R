# Rscript record.R [default] > values.json: lme4's fits of cases.json. It needs lme4, mlmRev and jsonlite.
# Unless "default" is given, the tolerances are tightened, so that the values are those of the optimum.
invisible(Sys.setlocale("LC_COLLATE", "C"))
is_tight <- length(commandArgs(TRUE)) == 0

# As a CSV file would give it, so that levels are sorted and numbers are numbers.
table_of <- function(name) {
  parts <- strsplit(name, "/")[[1]]
  type.convert(as.data.frame(lapply(getExportedValue(parts[1], parts[2]), as.vector)), as.is = FALSE)
}

fit_of <- function(case) {
  table <- table_of(case$data)
  formula <- as.formula(case$formula)
  for (column in unlist(lapply(lme4::findbars(formula), function(bar) all.vars(bar[[3]])))) {
    if (!column %in% all.vars(lme4::nobars(formula))) table[[column]] <- factor(table[[column]])
  }
  weights <- if (is.null(case$weights)) rep(1, nrow(table)) else table[[case$weights]]
  tight <- list(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-9, maxfun = 1e5))[is_tight]
  if (is.null(case$family)) {
    control <- do.call(lme4::lmerControl, tight)
    return(lme4::lmer(formula, table, REML = is.null(case$likelihood), weights = weights, control = control))
  }
  control <- do.call(lme4::glmerControl, c(tight, list(tolPwrss = 1e-13)[is_tight]))
  lme4::glmer(formula, table, family = case$family, weights = weights, control = control)
}

values_of <- function(case) {
  fit <- fit_of(case)
  list(
    log_likelihood = as.numeric(logLik(fit)), aic = AIC(fit), bic = BIC(fit), estimates = as.list(lme4::fixef(fit)),
    errors = I(unname(sqrt(diag(as.matrix(vcov(fit)))))),
    variances = I(sort(unname(unlist(lapply(lme4::VarCorr(fit), diag))))), noise = sigma(fit)^2,
    fitted = unname(fitted(fit)[round(seq(1, nobs(fit), length.out = 5))])
  )
}

values <- lapply(jsonlite::read_json("cases.json"), values_of)
lines <- sapply(values, jsonlite::toJSON, auto_unbox = TRUE, digits = I(10))
cat("{\n", paste0('"', names(values), '": ', lines, collapse = ",\n"), "\n}\n", sep = "")
