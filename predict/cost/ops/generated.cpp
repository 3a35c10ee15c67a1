#include "cost/ops/generated.h"

#include <algorithm>
#include <cstddef>
#include <span>

#include "cost/fitted.h"
#include "graph/compiled.h"
#include "wavecast/embedded.h"

namespace wavecast {

std::span<const EmbeddedFile> generated_kernel_files();

const CompiledRates& compiled_rates() {
  static const CompiledRates rates = [] {
    const auto read = fitted_figures(generated_kernel_files());
    return CompiledRates{read("pointwise_factor"), read("reduction_factor"), read("generated_us"),
                         read("library_us"),       read("entry_us"),         read("replay_us")};
  }();
  return rates;
}

Parts generated_kernels(const Call& call) {
  const Shape bytes = call.integers(compiled::kBytes);
  const Shape instructions = call.integers(compiled::kInstructions);
  const Shape reduces = call.integers(compiled::kReduces);
  if (instructions.size() != bytes.size() || reduces.size() != bytes.size()) {
    reject("its lists of generated kernels differ in length");
  }
  Parts parts;
  for (std::size_t k = 0; k < bytes.size(); ++k) {
    if (std::min(bytes[k], instructions[k]) < 0) reject("a generated kernel has a negative size");
    const bool reduction = reduces[k] != 0;
    const double factor =
        reduction ? compiled_rates().reduction_factor : compiled_rates().pointwise_factor;
    // A generated reduction shares no code with ATen's, and starts as quickly as any kernel.
    parts.emplace_back(MemoryKernel{KernelClass::kElementwise,
                                    factor * static_cast<double>(bytes[k]),
                                    factor * static_cast<double>(instructions[k])});
  }
  return parts;
}

}  // namespace wavecast
