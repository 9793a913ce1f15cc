// Checks that a collective gives the right numbers, not only that it ends.
#pragma once

#include "calibrate/backends/backend.hpp"

namespace ddpsim {

/// Runs `collective` once on known values, which also warms it up. All `ranks` of the group call it together. Throws
/// MachineError at the first element that is wrong.
void run_checked(Backend& backend, Collective collective, Bytes size, int position, int ranks);

}  // namespace ddpsim
