// What a capture's copies between the host and the GPU, and its waits, ask of the host.
#pragma once

#include <optional>

#include "wavecast/workload.h"

namespace wavecast {

double copied_bytes(const Op& op);

bool is_pinned(const Op& op);

/// How the host waits once it has called the op; none if it goes on at once.
std::optional<HostEvent::Kind> wait_after(const Op& op);

}  // namespace wavecast
