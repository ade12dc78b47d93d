# Calls into the library: its options, its tables, its notes and its JSON.

`%||%` <- function(value, otherwise) if (is.null(value)) otherwise else value

known <- new.env()

# The names of a job's options, with underscores.
option_names <- function(job) {
  if (is.null(known$jobs)) {
    catalogue <- jsonlite::parse_json(.Call("hetra_catalogue", PACKAGE = "hetra"))
    known$jobs <- lapply(catalogue, function(options) chartr("-", "_", field(options, "name", "")))
  }
  known$jobs[[job]]
}

# As the C API takes them. A vector gives an option several times, and its names make pairs.
option_text <- function(options) {
  entries <- Map(function(name, value) {
    texts <- vapply(value, function(each) {
      if (is.logical(each)) each <- tolower(each)
      paste(if (is.numeric(each)) sprintf("%.17g", each) else as.character(each), collapse = ",")
    }, "")
    if (!is.null(names(value))) texts <- paste0(names(value), "=", texts)
    sprintf('%s="%s"', name, gsub('(["\\\\])', "\\\\\\1", texts))
  }, names(options), options)
  paste(unlist(entries), collapse = " ")
}

# The library's messages write options as C takes them.
in_r_spelling <- function(text) {
  for (name in unique(unlist(known$jobs))) {
    typed <- chartr("_", "-", name)
    text <- gsub(sprintf("\\b%s=(true|false)\\b", typed), paste(name, "= \\U\\1"), text, perl = TRUE)
    text <- gsub(sprintf("\\b%s=([a-z][-/a-z0-9]*)", typed), paste(name, '= "\\1"'), text, perl = TRUE)
    if (typed != name) text <- gsub(sprintf("\\b%s\\b", typed), name, text, perl = TRUE)
  }
  text
}

fail <- function(...) stop(errorCondition(paste0(...), class = "hetra_error"))

note <- function(text, kind) {
  warning(warningCondition(text, kind = kind, class = c(paste0("hetra_", kind), "hetra_note")))
}

# The caller's options replace those of the same names.
with_options <- function(own, given) {
  if (sum(nzchar(names(given))) < length(given)) fail("each further argument needs the name of an option")
  c(own[setdiff(names(own), names(given))], Filter(Negate(is.null), given))
}

# `options` may also choose the hardware. `reword` turns the library's names into the caller's.
run <- function(job, ..., options = list(), reword = identity) {
  options <- with_options(list(), options)
  is_hardware <- names(options) %in% option_names("context")
  found <- .Call("hetra_run", PACKAGE = "hetra", list(
    job = job, ..., options = option_text(options[!is_hardware]), hardware = option_text(options[is_hardware]),
    fail = function(text) fail(reword(in_r_spelling(text)))
  ))
  if (!is.na(found$fallback) && nzchar(found$fallback)) {
    note(paste("going on with the CPU:", found$fallback), "fallback")
  }
  result <- found$value$result %||% found$value
  if (!is.null(result) && nzchar(result$notes)) {
    lines <- strsplit(c(result$notes, result$kinds), "\n", fixed = TRUE)
    Map(note, reword(in_r_spelling(lines[[1]])), lines[[2]])
  }
  found$value
}

# Hides the notes of these kinds.
without_notes <- function(kinds, work) {
  withCallingHandlers(work, hetra_note = function(found) if (found$kind %in% kinds) invokeRestart("muffleWarning"))
}

details_of <- function(result, simplify = FALSE) jsonlite::parse_json(result$json, simplifyVector = simplify)

# One key of each of JSON's objects.
field <- function(objects, key, absent = NA_real_) vapply(objects, function(each) each[[key]] %||% absent, absent)

numbers <- function(values) vapply(values, function(each) each %||% NA_real_, 0)

as_column <- function(cells, name) {
  if (inherits(cells, "POSIXt")) return(format(as.POSIXct(cells), "%Y-%m-%d %H:%M:%OS6", tz = "UTC"))
  if (!typeof(cells) %in% c("double", "integer", "logical", "character") || NCOL(cells) > 1) {
    fail("the column '", name, "' must hold one number, word or date in each row")
  }
  if (is.factor(cells)) return(structure(cells, levels = paste(levels(cells))))
  is_text <- mode(cells) != "numeric" || inherits(cells, "Date")
  if (is_text) as.character(cells) else as.double(cells)
}

# A data frame or a matrix as the C code takes it. Paths stay as they are.
as_table <- function(data, rows = nrow(data)) {
  if (is.null(data) || (is.character(data) && !is.matrix(data))) return(if (!is.null(data)) path.expand(data))
  if (is.matrix(data)) data <- as.data.frame(data)
  if (!is.list(data) || is.null(rows)) fail("a table is a data frame, a matrix or the path of a file")
  structure(Map(as_column, data, names(data)), rows = rows)
}
