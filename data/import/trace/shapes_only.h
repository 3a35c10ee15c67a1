// A step from hardware that the catalog lacks, reduced to its shapes.
#pragma once

#include <cstdint>
#include <string_view>

#include "wavecast/workload.h"

namespace wavecast::trace {

/// Takes out of the ops all that is true only of the hardware that they ran on, and drops those
/// without shapes. Returns the share of the step that this leaves out, together with so many
/// `kernels_without_op`: by their time, or else by their number. `hardware` follows "The trace".
double keep_shapes_only(Workload& workload, std::string_view hardware,
                        std::int64_t kernels_without_op = 0);

/// Whether the ops with shapes took most of the kernels' time.
bool shapes_tell_most(const Workload& workload);

}  // namespace wavecast::trace
