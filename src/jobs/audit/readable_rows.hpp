// The rows that a reader could work out from each kind of file, without the table. They are candidates: only
// the table can confirm them.
#pragma once

#include "hetra/io/predictor_file.hpp"
#include "hetra/io/regression.hpp"

namespace hetra::jobs {

/// From each sum, of a domain or a third of one, that rests on one row.
Table rows_in_sums(const io::RegressionData& part);

/// From the series, and from each domain's products that rest on one row.
Table rows_in_regression(const io::RegressionModel& stored);
/// The model's origin, in the columns that have one.
Table origin_of(const io::RegressionModel& stored);

/// The centres of its correction.
Table rows_in_predictor(const learnware::Predictor& predictor);

}  // namespace hetra::jobs
