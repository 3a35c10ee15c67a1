// What wavecast knows of ATen's ops as a profiler records them.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "import/trace/events.h"
#include "ops/op_info.h"

namespace wavecast::trace {

struct AtenKind {
  Nest nest = Nest::kPlain;  ///< Never kByBackend: the name settles that.
  /// An op calls only ops of a higher depth, which orders spans that have the same times.
  std::size_t depth = 0;
  bool may_be_idle = false;  ///< Does work only if it calls an op that does.
};

/// For a name such as "aten::cudnn_convolution".
AtenKind aten_kind(std::string_view name);

/// By name, whether it is a product, a convolution, attention or an RNN.
bool is_library_op(std::string_view name);

/// For each of `events.strings`, whether it names an ATen op that `test` accepts.
std::vector<bool> aten_names(const Events& events, bool (*test)(std::string_view name));

/// Whether an op of this name does work itself, unlike a view or an allocation.
bool does_work(std::string_view name);

/// The canonical op of one recorded call. The profiler does not record the type of the tensors in a
/// list, so those get `list_dtype`.
Op describe(std::string_view name, std::span<const Argument> arguments, DType list_dtype);

}  // namespace wavecast::trace
