// Everything in the library hetra::hetra. File formats are in hetra::io, under hetra/io/.
#pragma once

#include "hetra/context.hpp"
#include "hetra/diffs.hpp"
#include "hetra/error.hpp"
#include "hetra/forest.hpp"
#include "hetra/kernel.hpp"
#include "hetra/market.hpp"
#include "hetra/matrix.hpp"
#include "hetra/model.hpp"
#include "hetra/prediction.hpp"
#include "hetra/reuse.hpp"
#include "hetra/spec.hpp"
#include "hetra/subspace.hpp"
#include "hetra/svm.hpp"
#include "hetra/table.hpp"
