# Specifications, models, and markets of them.

# The file that the job writes, as a value that saveRDS keeps.
written_by <- function(job, kind, data, file, options) {
  path <- path.expand(file %||% tempfile())
  if (is.null(file)) on.exit(unlink(path))
  found <- run(job, table = as_table(data), file = path, options = options)
  structure(
    list(kind = kind, content = readBin(path, raw(), file.size(path)), details = details_of(found, TRUE)),
    class = "hetra_file"
  )
}

hetra_spec <- function(data, file = NULL, ...) written_by("spec", "specification", data, file, list(...))

hetra_train <- function(data, target, file = NULL, ...) {
  written_by("train", "model", data, file, list(target = target, ...))
}

print.hetra_file <- function(x, ...) {
  cat(sprintf("<A hetra %s of %s rows, in %d bytes>\n", x$kind, x$details$rows, length(x$content)))
  invisible(x)
}

# The path of a file, or of a copy of such a value at `spare`.
path_of <- function(value, kind, spare) {
  if (is.character(value)) return(path.expand(value))
  if (!inherits(value, "hetra_file") || value$kind != kind) {
    maker <- c(model = "hetra_train()", specification = "hetra_spec()")[[kind]]
    fail("a ", kind, " is the result of ", maker, ", or the path of a file")
  }
  writeBin(value$content, spare)
  spare
}

market_add <- function(market, name, model, spec, ...) {
  spare <- tempfile(c("model", "spec"))
  on.exit(unlink(spare))
  found <- run(
    "add", market = path.expand(market), model = path_of(model, "model", spare[1]),
    spec = path_of(spec, "specification", spare[2]), options = list(name = name, ...)
  )
  invisible(details_of(found, TRUE))
}

market_remove <- function(market, name) invisible(run("remove", market = path.expand(market), name = name))

market_list <- function(market, ...) {
  as.data.frame(details_of(run("list", market = path.expand(market), options = list(...)), TRUE)$learnwares)
}

market_search <- function(market, spec, ...) {
  if (is.data.frame(spec) || is.matrix(spec)) spec <- hetra_spec(spec)
  spare <- tempfile()
  on.exit(unlink(spare))
  spec <- path_of(spec, "specification", spare)
  details_of(run("search", market = path.expand(market), spec = spec, options = list(...)), TRUE)
}

market_reuse <- function(market, data, labelled = NULL, ...) {
  found <- run(
    "reuse", market = path.expand(market), table = as_table(data), labelled = as_table(labelled), options = list(...)
  )
  details <- details_of(found$result, TRUE)
  values <- found$result$values
  doubt <- values[, -(1:2), drop = FALSE]
  names <- if (is.null(details$classes)) c("lower", "upper") else paste0("p_", details$classes)
  colnames(doubt) <- names[seq_len(ncol(doubt))]
  table <- data.frame(
    prediction = if (is.null(details$classes)) values[, 1] else factor(found$labels, details$classes),
    learnware = found$sources, covered = values[, 2] == 1, doubt, check.names = FALSE
  )
  if (is.data.frame(data) && nrow(data) == nrow(table)) rownames(table) <- attr(data, "row.names")
  structure(table, details = details)
}
