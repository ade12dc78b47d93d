// Everything in the library hetra::hetra. File formats are in hetra::io, under hetra/io/, and MPI is in
// hetra/mpi.hpp.
#pragma once

#include "hetra/check.hpp"
#include "hetra/communicator.hpp"
#include "hetra/context.hpp"
#include "hetra/diffs.hpp"
#include "hetra/error.hpp"
#include "hetra/forest.hpp"
#include "hetra/kernel.hpp"
#include "hetra/market.hpp"
#include "hetra/matrix.hpp"
#include "hetra/mixed.hpp"
#include "hetra/model.hpp"
#include "hetra/note.hpp"
#include "hetra/prediction.hpp"
#include "hetra/reuse.hpp"
#include "hetra/spec.hpp"
#include "hetra/spelling.hpp"
#include "hetra/subspace.hpp"
#include "hetra/svm.hpp"
#include "hetra/table.hpp"
#include "hetra/threads.hpp"
