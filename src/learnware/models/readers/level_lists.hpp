// Which inputs LightGBM's lists of levels belong to. The file has one list for each column that pandas held
// as a category, in the columns' order. Those need not be the inputs that LightGBM took as categories: an
// ordered one is a number to it, and a column of whole numbers may have been declared one.
#pragma once

#include "learnware/models/readers/binding.hpp"

namespace hetra::io {

/// Gives the lists to the inputs, which have the specification's names. Of several ways that agree with the
/// file and the specification, it takes the one with most of LightGBM's own categories. Returns the inputs
/// that another way would give a list, or those that the evidence is against if no way agrees.
std::vector<Index> assign_level_lists(const std::vector<std::vector<std::string>>& lists,
                                      const SpecColumns& spec, const ModelOptions& options,
                                      std::vector<ModelInput>& inputs);

}  // namespace hetra::io
