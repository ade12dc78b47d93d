# What a fit says of rows: predictions, residuals and drawn responses.

# From R's generator, so that set.seed decides it.
drawn_seed <- function() sample.int(.Machine$integer.max, 1)

# The job's values for each row of the frame. The table is read as it was for the fit, and on the same hardware.
values_for <- function(job, object, frame, options, ...) {
  design <- object$design
  kept <- design$options[intersect(names(design$options), c(option_names("context"), option_names("predict")))]
  # R's users see missing values as NA.
  found <- without_notes("incomplete_rows", run(
    job, stored = object$stored, table = table_of(design, frame), ...,
    options = with_options(kept, options), reword = rewording(design)
  ))
  `rownames<-`(found$values, rownames(frame))
}

# lme4's way to say whether the random effects count.
has_effects <- function(re_form) {
  if (is.null(re_form)) return(TRUE)
  if (identical(re_form, NA) || identical(all.equal(re_form, ~0), TRUE)) return(FALSE)
  fail("re.form is NULL for all random effects, or NA for none")
}

first_column <- function(values) setNames(values[, 1], rownames(values))

# The library's scale for R's type of prediction. Only with the identity link has each type both intervals.
scale_for <- function(family, type, interval) {
  if (type == "probs" && family$family != "ordinal") fail("only an ordinal response has type = \"probs\"")
  own <- if (type == "link") "link" else "response"
  needed <- c(none = own, confidence = "link", prediction = "response")[[interval]]
  if (needed != own && family$link != "identity") {
    fail("type = \"link\" has confidence intervals, and type = \"response\" has prediction intervals")
  }
  needed
}

# nolint start: object_name_linter. These are lme4's names.
predict.hetra <- function(object, newdata = NULL, type = c("link", "response", "probs"), re.form = NULL,
                          interval = c("none", "confidence", "prediction"), effects = NULL, calibrate = NULL,
                          allow.new.levels = TRUE, ...) {
  # nolint end
  type <- match.arg(type)
  interval <- match.arg(interval)
  if (!identical(list(...)$level %||% 0.95, 0.95)) fail("the intervals have the level 0.95")
  level <- effects %||% if (has_effects(re.form)) "domain" else "population"
  options <- with_options(list(...), list(level = level, scale = scale_for(family(object), type, interval)))
  frame <- if (is.null(newdata)) object$design$frame else new_frame(object, newdata, level != "population")
  if (!is.null(calibrate)) calibrate <- table_of(object$design, new_frame(object, calibrate, with_response = TRUE))
  values <- withCallingHandlers(
    values_for("predict", object, frame, options, calibration = calibrate),
    hetra_new_domains = function(found) if (!allow.new.levels) fail("the new rows have levels that the fit lacks")
  )
  values <- if (type == "probs") {
    `colnames<-`(values[, -(1:3), drop = FALSE], unlist(object$details$categories))
  } else if (interval == "none") {
    first_column(values)
  } else {
    `colnames<-`(values[, 1:3, drop = FALSE], c("fit", "lwr", "upr"))
  }
  if (is.null(newdata)) napredict(object$na.action, values) else values
}

fitted.hetra <- function(object, ...) predict(object, type = "response")

residuals.hetra <- function(object, type = c("response", "pearson", "simulated"), ...) {
  type <- match.arg(type)
  options <- if (type == "simulated") list(seed = drawn_seed()) else list(replicates = 0)
  values <- values_for("residuals", object, object$design$frame, with_options(options, list(...)))
  column <- match(type, c("prediction", "response", "pearson", "simulated"))
  naresid(object$na.action, first_column(values[, column, drop = FALSE]))
}

# Drawn numbers in the form of the fitted response.
as_response <- function(drawn, object) {
  fitted <- object$design$frame[[1]]
  if (NCOL(fitted) == 2) return(`dimnames<-`(cbind(drawn, rowSums(fitted) - drawn), list(NULL, colnames(fitted))))
  if (is.logical(fitted)) return(drawn == 1)
  categories <- unlist(object$details$categories)
  if (is.numeric(fitted)) return(if (is.null(categories)) drawn else as.numeric(categories)[drawn + 1])
  levels <- categories %||% levels(as.factor(fitted))
  factor(levels[drawn + 1], levels, ordered = is.ordered(fitted))
}

simulate.hetra <- function(object, nsim = 1, seed = NULL,
                           re.form = NA, ...) { # nolint: object_name_linter. That is lme4's name.
  seed <- seed %||% drawn_seed()
  options <- list(replicates = nsim, seed = seed, effects = if (has_effects(re.form)) "fitted" else "new", ...)
  drawn <- values_for("simulate", object, object$design$frame, options)
  columns <- lapply(seq_len(nsim), function(k) as_response(unname(drawn[, k]), object))
  names(columns) <- paste0("sim_", seq_len(nsim))
  structure(columns, row.names = rownames(drawn), class = "data.frame", seed = seed)
}
