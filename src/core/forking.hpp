#pragma once

namespace hetra {

/// OpenMP's threads do not survive a fork, and GCC's runtime would wait for them for ever in the child. From
/// the first call on they are ended before each fork, and start again when they are next needed. False in a
/// child whose runtime is too old for that, and which must therefore keep to one thread.
bool may_use_threads();

}  // namespace hetra
