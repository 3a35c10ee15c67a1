// What several GPUs cost a step besides their collectives' times, and how sure that is.
#pragma once

#include "passes/sharding.h"
#include "simulate/host_costs.h"
#include "wavecast/device.h"
#include "wavecast/parallelism.h"

namespace wavecast {

/// The slowest of so many over their mean, if they differ by `sigma`. Collectives wait for that
/// one.
double slowest_of(int ranks, double sigma);

/// Of the time that a collective runs beside computation, the share that computation loses.
double overlap_share(const Device& device);

double buffer_copy_ms(const BufferCopy& copy, const Device& device);
double buffer_copy_host_ms(const BufferCopy& copy, const HostCosts& host);

/// Whether published runs check steps that are laid out so (docs/scaling.md).
bool is_checked(const Parallelism& parallelism);

/// What the layout adds to the standard deviation of the step's log. tools/models/runs fits the
/// part that all layouts have, in layout.csv.
double layout_sigma(const Parallelism& parallelism);

}  // namespace wavecast
