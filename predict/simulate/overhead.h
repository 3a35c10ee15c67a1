// What a GPU holds besides tensors (docs/memory.md). tools/models/overhead fits overhead.csv.
#pragma once

namespace wavecast {

struct Overhead {
  double gb = 0;
  bool overflows = false;  ///< Even the least that it can be does not fit beside the tensors.
};

/// The CUDA context's, the libraries' and the allocator's. The allocator keeps the blocks that
/// tensors have freed while the GPU has room, and gives most of them back before it fails.
Overhead overhead_of(double tensors_gb, double capacity_gb, bool uses_nccl);

}  // namespace wavecast
