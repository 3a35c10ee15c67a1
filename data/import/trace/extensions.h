// The ops of libraries beside PyTorch, such as flash-attn and bitsandbytes, as canonical ops.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "import/trace/events.h"

namespace wavecast::trace {

/// A recorded call of a custom op ("flash_attn::_flash_attn_forward") or of an autograd function
/// ("FlashAttnFunc").
struct ExtensionCall {
  std::string_view name;
  std::span<const Argument> arguments;
  bool gradient = false;  ///< The work is that of the function's backward.
};

/// None if the name is unknown, or the shapes are missing or not what the library takes.
std::optional<Op> extension_op(const ExtensionCall& call);

/// An autograd function launches its kernels itself, and not all for one op. This is the op of
/// `kernel`, after the function has launched so many `products`.
std::optional<Op> function_op(const ExtensionCall& call, std::string_view kernel,
                              std::size_t products);

/// Whether a function of this name is known.
bool is_known_function(std::string_view name);

}  // namespace wavecast::trace
