#pragma once

#include "hetra/spec.hpp"
#include "jobs/option_text.hpp"
#include "jobs/text.hpp"

namespace hetra::jobs {

learnware::SpecOptions spec_options(OptionText text);

Json spec_json(const learnware::SpecResult& result, const learnware::SpecOptions& options);
void note_spec(const learnware::SpecResult& result, const learnware::SpecOptions& options, Notes& notes);

}  // namespace hetra::jobs
