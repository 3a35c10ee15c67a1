// What is kept from a fit so that it can be tested. Training and evaluation both ask here.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "wavecast/device.h"
#include "wavecast/workload.h"

namespace wavecast::corpus {

/// Under 50 µs, where a row says as much about the host as about the GPU. No test counts these.
inline bool is_short(double time_ms) { return time_ms < 0.05; }

/// The same on every platform, unlike std::hash.
std::uint64_t fnv1a(std::string_view text);

/// Ops whose shapes are near twins share a group, on every GPU and in both passes: for a product
/// its n and k, for a convolution its filter, for attention its heads and head size, for an RNN its
/// width. Empty for an op without library kernels.
std::string shape_group(const Op& op);

/// One shape group in eight, by its FNV-1a hash. No fit sees these.
bool is_unseen(const Op& op);

/// The name of the GPUs that are left out together with `device`: "hopper", "blackwell", "v100",
/// "rtx-pro-6000", or its own id.
std::string fold_of(const Device& device);

/// The publishers that are left out in turn as well, if a store has them. Their times are from
/// inside running models.
inline constexpr auto kLeftOutSources =
    std::to_array<std::string_view>({"kernelbench", "milabench", "timm", "vidur"});

/// Where `wavecast train --folds` puts the models that were fitted without those GPUs or that
/// source.
std::string fold_file_name(std::string_view fold);

}  // namespace wavecast::corpus
