\name{market}
\alias{hetra_spec}
\alias{hetra_train}
\alias{market_add}
\alias{market_list}
\alias{market_remove}
\alias{market_reuse}
\alias{market_search}
\title{Share trained models, and reuse those that fit a table}
\description{
  A market holds trained models. Each has a \emph{specification}, a small
  summary of the table that it was trained on. A search finds the models whose
  tables looked like yours, even if their columns differ.
}
\usage{
hetra_spec(data, file = NULL, ...)
hetra_train(data, target, file = NULL, ...)
market_add(market, name, model, spec, ...)
market_list(market, ...)
market_remove(market, name)
market_search(market, spec, ...)
market_reuse(market, data, labelled = NULL, ...)
}
\arguments{
  \item{data}{A data frame, or the path of a table.}
  \item{file}{Where to write the result too.}
  \item{target}{The column to predict.}
  \item{market}{The path of a market's file, or the URL of a served one.}
  \item{name}{The model's name in the market.}
  \item{model}{The result of \code{hetra_train}, or the path of a model in one of
    hetra's formats, ONNX, or those of XGBoost, LightGBM or LIBSVM.}
  \item{spec}{The result of \code{hetra_spec}, or the path of one. A search also
    takes a data frame.}
  \item{labelled}{A few rows that have the column which the option \code{target}
    names. They correct the predictions.}
  \item{\dots}{The options of the command that does the same, with underscores.}
}
\value{
  \code{market_search} gives the command's JSON, with \code{match} and the
  \code{learnwares}. \code{market_reuse} gives each row's \code{prediction}, its
  \code{learnware}, and whether that \code{covered} it; its attribute
  \code{details} has the JSON.
}
\examples{
theirs <- quakes[1:700, c("lat", "long", "depth", "mag")]
market <- tempfile()
market_add(market, "fiji", hetra_train(theirs, "depth"),
           hetra_spec(theirs, exclude = "depth"))
head(market_reuse(market, quakes[701:1000, c("lat", "long")]))
}
