// What the names of a trace's spans, API calls and kernels mean.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "import/trace/events.h"

namespace wavecast::trace {

enum class SpanRole : std::uint8_t {
  kWrapper,  ///< Says nothing about what it holds: a user's annotation, "CompiledFunction".
  kStepMarker,
  kOptimizerStep,
  kZeroGrad,
  kDataLoader,
  kAutogradNode,
  kCompilation,
  kAtenOp,
  kCustomOp,  ///< An extension's op, or a Triton kernel.
};

/// The role that each of `events.strings` has as the name of a span.
std::vector<SpanRole> span_roles(const Events& events);

CallRole call_role(std::string_view name);

constexpr bool launches_kernels(CallRole role) {
  return role == CallRole::kKernelLaunch || role == CallRole::kGraphLaunch;
}

constexpr bool synchronises(CallRole role) {
  return role == CallRole::kDeviceSync || role == CallRole::kStreamSync ||
         role == CallRole::kEventSync;
}

/// Of one of CUPTI's overhead records, and of a Python frame. None if it is no one-off work.
std::optional<Stall::Cause> overhead_cause(std::string_view name);
std::optional<Stall::Cause> frame_cause(std::string_view name);

/// Whether a kernel or an extension's op exchanges data between GPUs, whichever library it is from.
bool is_collective(std::string_view name);

KernelKind kernel_kind(const Events& events, const Activity& activity);

/// A name for the op of a kernel that has none: "all_reduce", "memset", "sgemm_128x64_nn".
std::string op_name_from(const Kernel& kernel);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Whether `text` has one of `parts`, which has spaces between them.
bool contains_any(std::string_view text, std::string_view parts);

}  // namespace wavecast::trace
