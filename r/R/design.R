# R evaluates a formula's variables, so any function and any contrasts can stand in it. The library gets their values
# as columns, and the same formula over those columns, whose terms it expands as R does.

formula_operators <- c("~", "+", "-", "*", "/", ":", "^", "%in%", "(", "|", "||")

is_operator <- function(node, among = formula_operators) {
  is.call(node) && is.name(node[[1]]) && as.character(node[[1]]) %in% among
}

# The text of a formula's right side, with spell(variable, is_group) for each variable.
formula_text <- function(node, spell, is_group = FALSE) {
  if (is.numeric(node) || identical(node, quote(.))) return(as.character(node))
  if (is_operator(node, "offset")) return(sprintf("offset(%s)", spell(node, FALSE)))
  if (!is_operator(node)) return(spell(node, is_group))
  left <- formula_text(node[[2]], spell, is_group)
  if (length(node) == 2) return(if (is_operator(node, "(")) sprintf("(%s)", left) else paste0(node[[1]], left))
  paste(left, node[[1]], formula_text(node[[3]], spell, is_group || is_operator(node, c("|", "||"))))
}

# Those of some right sides, by their names in a model frame.
variables_in <- function(sides, with_groups = TRUE) {
  found <- list()
  for (side in sides) {
    formula_text(side, function(variable, is_group) {
      if (with_groups || !is_group) found[[name_of(variable)]] <<- variable
      ""
    })
  }
  found
}

name_of <- function(variable) if (is.name(variable)) as.character(variable) else label_of(variable)
label_of <- function(variable) deparse1(variable, backtick = TRUE)
unquoted <- function(text) gsub("`", "", text, fixed = TRUE)
quoted <- function(name) ifelse(make.names(name) == name, name, paste0("`", name, "`"))

# The library's columns for one variable. A matrix has several.
columns_of <- function(values, name) {
  if (NCOL(values) > 1) {
    columns <- lapply(seq_len(ncol(values)), function(k) as.double(values[, k]))
    return(setNames(columns, paste0(unquoted(name), "[, ", seq_along(columns), "]")))
  }
  if (is.character(values) || is.logical(values)) values <- factor(values)
  # To the library a blank is a missing cell.
  if (is.factor(values)) attr(values, "levels") <- sub("^([[:space:]]*)$", '"\\1"', levels(values))
  setNames(list(if (is.factor(values)) values else as.double(values)), unquoted(name))
}

# NULL for the default ones, which the library may store sparsely.
contrasts_of <- function(values) {
  kind <- attr(values, "contrasts") %||% getOption("contrasts")[[1 + is.ordered(values)]]
  if (!identical(kind, "contr.treatment") && nlevels(values) > 1) as.matrix(contrasts(values))
}

contrasts_text <- function(matrix) {
  for (kind in c("sum", "helmert", if (nrow(matrix) <= 30) "poly")) {
    if (identical(c(matrix), c(get(paste0("contr.", kind))(nrow(matrix))))) return(kind)
  }
  columns <- apply(matrix, 2, function(column) toString(sprintf("%.17g", column)))
  sprintf("cbind(%s)", toString(sprintf("c(%s)", columns)))
}

# A variable's `text` in the library's formula, and R's `names` for its coefficients by the library's.
term_of <- function(variable, values) {
  columns <- columns_of(values, name_of(variable))
  text <- toString(quoted(names(columns)))
  own <- theirs <- ""
  if (length(columns) > 1) {
    text <- sprintf("cbind(%s)", text)
    own <- c(own, seq_along(columns))
    theirs <- c(theirs, colnames(values) %||% seq_along(columns))
  } else if (is.factor(columns[[1]])) {
    own <- c(own, sprintf("[%s]", levels(columns[[1]])))
    theirs <- c(theirs, levels(as.factor(values)))
    matrix <- contrasts_of(as.factor(values))
    if (!is.null(matrix)) {
      kind <- contrasts_text(matrix)
      text <- sprintf("C(%s, %s)", text, kind)
      own <- c(own, if (kind == "poly") colnames(contr.poly(nrow(matrix))) else seq_len(ncol(matrix)))
      theirs <- c(theirs, colnames(matrix) %||% seq_len(ncol(matrix)))
    }
  }
  list(text = text, names = setNames(paste0(label_of(variable), theirs), unquoted(paste0(text, own))))
}

# R's names for the library's. A level may hold a colon, so the parts of a product are joined until they are known.
r_names <- function(design, terms) {
  found <- unname(design$names[unquoted(terms)])
  for (k in which(is.na(found))) {
    parts <- strsplit(unquoted(terms[k]), ":", fixed = TRUE)[[1]]
    named <- character()
    first <- 1
    for (last in seq_along(parts)) {
      own <- design$names[paste(parts[first:last], collapse = ":")]
      if (is.na(own)) next
      named <- c(named, own)
      first <- last + 1
    }
    found[k] <- if (first > length(parts)) paste(named, collapse = ":") else terms[k]
  }
  found
}

# For the library's messages.
rewording <- function(design) {
  function(text) {
    for (name in names(design$texts)) {
      if (endsWith(design$texts[[name]], ")")) text <- gsub(design$texts[[name]], name, text, fixed = TRUE)
    }
    text
  }
}

# As R reads a response of this family, and as the library is to.
response_of <- function(values, name, family) {
  if (family == "binomial" && is.character(values)) values <- factor(values)
  if (family == "binomial" && is.factor(values)) values <- as.integer(values) > 1
  columns <- columns_of(if (is.logical(values)) values + 0 else values, name)
  text <- toString(quoted(names(columns)))
  if (length(columns) > 1) text <- sprintf("cbind(%s)", text)
  list(columns = columns, text = text, levels = if (is.ordered(values)) levels(values))
}

# `call` has the arguments that model.frame evaluates in the data.
model_frame <- function(call, response, variables, data, environment, na_action) {
  right <- Reduce(function(sum, variable) call("+", sum, variable), variables, 1)
  whole <- eval(as.call(c(quote(`~`), response, right)))
  environment(whole) <- environment
  # Leaving out no row would still copy them all.
  complete <- function(frame) if (anyNA(frame, recursive = TRUE)) match.fun(na_action)(frame) else frame
  framing <- call("model.frame", whole, data = quote(data), na.action = complete, drop.unused.levels = TRUE)
  for (name in intersect(c("subset", "weights"), names(call))) framing[[name]] <- call[[name]]
  eval(framing)
}

with_contrasts <- function(frame, contrasts) {
  for (name in names(contrasts)) {
    if (is.null(frame[[name]]) || is.numeric(frame[[name]])) fail("contrasts names '", name, "', which is no factor")
    values <- as.factor(frame[[name]])
    given <- contrasts[[name]]
    contrasts(values, if (is.matrix(given)) ncol(given) else nlevels(values) - 1) <- given
    frame[[name]] <- values
  }
  frame
}

# The model frame, and the library's options for it. With `has_response` the formula's left side is one of its
# variables. `options` may hold the formulas `zero` and `dispersion`, and name further columns.
design_of <- function(formula, data, call, options, na_action, contrasts = NULL, has_response = TRUE) {
  if ("." %in% all.vars(formula)) formula <- formula(terms(formula, data = data))
  beside <- lapply(Filter(Negate(is.null), options[c("zero", "dispersion")]), as.formula)
  # Parsing the text again shows every bracket that the tree only implies.
  sides <- lapply(c(list(formula = formula), beside), function(each) str2lang(deparse1(each[[length(each)]])))
  if (!is.null(call$offset)) sides$formula <- call("+", sides$formula, call("offset", call$offset))
  named <- unlist(options[c("time", "subgroups", "domain")])
  further <- c(named, if (!has_response) setdiff(all.vars(formula[[2]]), "y"))
  variables <- variables_in(c(sides, lapply(further, as.name)))
  frame <- model_frame(call, if (has_response) formula[[2]], variables, data, environment(formula), na_action)
  frame <- with_contrasts(frame, contrasts)

  terms <- lapply(variables_in(sides, FALSE), function(variable) term_of(variable, frame[[name_of(variable)]]))
  texts <- lapply(terms, `[[`, "text")
  options[names(sides)] <- lapply(sides, formula_text, function(variable, is_group) {
    if (is_group) quoted(unquoted(name_of(variable))) else texts[[name_of(variable)]]
  })
  design <- list(
    frame = frame, sides = sides, variables = names(variables), texts = texts, named = named,
    names = c("(Intercept)" = "(Intercept)", unlist(unname(lapply(terms, `[[`, "names"))))
  )
  left <- deparse1(formula[[2]])
  if (has_response) {
    design$response <- names(frame)[1]
    response <- response_of(frame[[1]], design$response, options$family)
    if (!is.null(response$levels)) options$levels <- setNames(list(response$levels), unquoted(design$response))
    left <- response$text
  }
  options$formula <- paste(left, "~", options$formula)
  if (!is.null(model.weights(frame))) options$weights <- "(weights)"
  c(design, list(options = options))
}

# Those of the design's variables that the frame has.
table_of <- function(design, frame = design$frame) {
  names <- intersect(c(design$variables, "(weights)"), names(frame))
  columns <- lapply(names, function(name) {
    is_date <- name %in% design$named && inherits(frame[[name]], c("Date", "POSIXt"))
    if (is_date) frame[name] else columns_of(frame[[name]], name)
  })
  response <- if (!is.null(design$response)) frame[[design$response]]
  if (!is.null(response)) {
    fitted <- design$frame[[design$response]]
    if (!is.numeric(fitted) && !is.logical(fitted)) response <- factor(response, levels(as.factor(fitted)))
    columns <- c(columns, list(response_of(response, design$response, design$options$family)$columns))
  }
  as_table(as.list(do.call(c, columns)), nrow(frame))
}

# The variables' values in new rows, with the constants that the fitted rows gave to poly, ns and their like.
new_frame <- function(object, data, with_groups = TRUE, with_response = FALSE) {
  design <- object$design
  terms <- attr(design$frame, "terms")
  recipes <- as.list(attr(terms, "predvars"))[-1]
  names(recipes) <- names(design$frame)[seq_along(recipes)]
  named <- design$named[setdiff(names(design$named), c("subgroups", if (!with_groups) "domain"))]
  recipes <- recipes[unique(c(names(variables_in(design$sides, with_groups)), named, design$response[with_response]))]
  data <- as.data.frame(data, optional = TRUE)
  weights <- all.vars(object$call$weights)
  if (length(weights) > 0 && all(weights %in% names(data))) recipes[["(weights)"]] <- object$call$weights
  frame <- data[0]
  for (name in names(recipes)) {
    values <- tryCatch(eval(recipes[[name]], data, environment(terms)), error = function(found) {
      fail("the new rows give no '", name, "': ", conditionMessage(found))
    })
    if (is.function(values) || NROW(values) != nrow(data)) fail("the new rows lack '", name, "'")
    frame[[name]] <- values
  }
  frame
}
