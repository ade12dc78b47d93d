// Membership scores (support/membership.hpp). They need rows that the file has not seen. Given none,
// stand-ins are made: hetra trains its own model, or makes its own specification, on most of the table, and
// takes the rest for strangers.
#pragma once

#include "hetra/io/features.hpp"
#include "hetra/model.hpp"
#include "hetra/spec.hpp"

namespace hetra::jobs {

struct MembershipScore {
  double auc = 0.5;
  std::string among;  ///< the rare class with the highest score, if that beats the whole table's
};

/// `others` may be null. Both tables have the model's inputs as their columns.
MembershipScore model_membership(const Context& context, const learnware::Model& model,
                                 const io::TrainingData& members, const io::TrainingData* others);

/// By the embedding's value at each row. Both tables have the specification's columns.
double spec_membership(const Context& context, const learnware::Spec& spec, const Table& members,
                       const Table* others);

/// The rows in the specification's scales, without blanks.
Matrix in_scales_of(const learnware::Spec& spec, TableView rows);

}  // namespace hetra::jobs
