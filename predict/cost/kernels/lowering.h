// What the files that lower each kind of work share.
#pragma once

#include <initializer_list>
#include <vector>

#include "cost/kernels/hardware.h"

namespace wavecast {

struct Lowering {
  const Device& device;
  const Precision& precision;
  std::vector<Demand>& kernels;

  void operator()(const MemoryKernel& kernel) const;
  void operator()(const Product& product) const;
  void operator()(const Convolution& convolution) const;
  void operator()(const Attention& attention) const;
  void operator()(const Recurrence& recurrence) const;

  /// Appends a kernel that does `work` on `math` in `compute_ms`. Its features are a few ratios
  /// that mean the same on every GPU, then `shape`. No feature names the GPU: a network would learn
  /// the few that it has seen by heart.
  Demand& emit(KernelClass kind, const Work& work, const MathUnit& math, double compute_ms,
               std::initializer_list<double> shape) const;
};

/// The names of each kind of work's `shape`, which are defined beside the values.
extern const char* const kProductFeatures;
extern const char* const kConvolutionFeatures;
extern const char* const kAttentionFeatures;
extern const char* const kRecurrenceFeatures;

/// log2 of the largest power of two, up to `limit`, that divides `size`.
double alignment(double size, double limit);

/// log of the factor by which rounding `size` up to a multiple of `tile` grows it.
double padding(double size, double tile);

}  // namespace wavecast
