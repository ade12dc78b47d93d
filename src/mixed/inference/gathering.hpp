// Results for domains, between the ranks that hold them.
#pragma once

#include "hetra/diffs.hpp"

namespace hetra::diffs {

/// Collective.
DomainsElsewhere domains_elsewhere(Communicator& ranks, std::span<const std::string> own);

}  // namespace hetra::diffs
