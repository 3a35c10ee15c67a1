// Compares what people and drivers call a GPU with its names in the catalog.
#pragma once

#include <cstddef>
#include <string_view>

#include "wavecast/device.h"

namespace wavecast {

/// Whether two names differ only in case, spacing, word order and brands such as "GeForce".
/// Every other word counts: "Ti", "SUPER", "Laptop" and "MIG" each make another GPU.
bool same_name(std::string_view a, std::string_view b);

/// Whether `name` has all the letters and digits of `id` in a row, brands included.
bool spells_out(std::string_view name, std::string_view id);

/// Whether `name` is the GPU's id (with or without its memory size), its name or an alias.
bool is_called(const Device& device, std::string_view name);

/// Whether `name` is part of one of those names, as "a100 80gb" is of "a100-sxm-80gb".
bool is_variant_of(const Device& device, std::string_view name);

/// How many words `name` shares with the GPU's id; 0 unless its model, such as "H100", is among
/// them.
std::size_t likeness(const Device& device, std::string_view name);

}  // namespace wavecast
