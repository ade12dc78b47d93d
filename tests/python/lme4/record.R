# Rscript record.R [default] > values.json: lme4's fits of cases.json. It needs lme4, mlmRev and jsonlite.
# Unless "default" is given, the tolerances are tightened, so that the values are those of the optimum.
library(lme4)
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
  for (column in unlist(lapply(findbars(formula), function(bar) all.vars(bar[[3]])))) {
    if (!column %in% all.vars(nobars(formula))) table[[column]] <- factor(table[[column]])
  }
  table$.weights <- if (is.null(case$weights)) 1 else table[[case$weights]]
  tight <- list(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-9, maxfun = 1e5))[is_tight]
  if (is.null(case$family)) {
    return(lmer(formula, table, REML = is.null(case$likelihood), weights = .weights, control = do.call(lmerControl, tight)))
  }
  control <- do.call(glmerControl, c(tight, list(tolPwrss = 1e-13)[is_tight]))
  glmer(formula, table, family = case$family, weights = .weights, control = control)
}

values_of <- function(case) {
  fit <- fit_of(case)
  list(
    log_likelihood = as.numeric(logLik(fit)), aic = AIC(fit), bic = BIC(fit), estimates = as.list(fixef(fit)),
    errors = I(unname(sqrt(diag(as.matrix(vcov(fit)))))),
    variances = I(sort(unname(unlist(lapply(VarCorr(fit), diag))))), noise = sigma(fit)^2,
    fitted = unname(fitted(fit)[round(seq(1, nobs(fit), length.out = 5))])
  )
}

values <- lapply(jsonlite::read_json("cases.json"), values_of)
lines <- sapply(values, jsonlite::toJSON, auto_unbox = TRUE, digits = I(10))
cat("{\n", paste0('"', names(values), '": ', lines, collapse = ",\n"), "\n}\n", sep = "")
