// The what-ifs that a description follows by being built anew.
#pragma once

#include "wavecast/what_if.h"

namespace wavecast {

/// Builds a described `workload` anew, if `what_if` changes its description, and returns what is
/// left for the passes to do. Throws InputError for a recipe and any other workload.
WhatIf rebuild_described(const WhatIf& what_if, Workload& workload);

}  // namespace wavecast
