// Tables with several rows for a person. With one row of each, whatever counts rows counts people.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hetra/communicator.hpp"
#include "hetra/io/batch.hpp"

namespace hetra::io {

/// Appends a hash of whose each of these rows is. A row without a person is a DataError.
void add_people(const Batch& batch, Index column, std::span<const Index> rows,
                std::vector<std::uint64_t>& people);

/// This rank's rows that have their person's least key on all ranks. Collective.
std::vector<Index> one_row_each(Communicator& ranks, std::span<const std::uint64_t> people,
                                std::span<const std::uint64_t> keys);

}  // namespace hetra::io
