// Everything that is fitted.
#pragma once

#include <array>
#include <bitset>
#include <cmath>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "cost/model/network.h"
#include "cost/model/rates.h"
#include "wavecast/basis.h"

namespace wavecast {

constexpr std::size_t kBases = static_cast<std::size_t>(Basis::kDatasheet) + 1;

/// Standard deviations of log(measured / predicted).
struct Spread {
  double shared = 0.25;  ///< Common to a GPU's ops, so it does not average out over a step.
  double own = 0.25;     ///< Of each distinct op, beyond that.
};

/// What a step's range needs besides its ops' spreads, when it is predicted from shapes alone.
/// These are deviations of the logarithm too, and all of a step's ops share them.
struct StepSigmas {
  double any = 0;        ///< For other software, cooling and data.
  double odd_shape = 0;  ///< In addition, for a convolution that cuDNN's rules were not made for.

  [[nodiscard]] Spread widen(Spread spread, Tuning tuning) const {
    spread.shared = std::hypot(spread.shared, any, tuning == Tuning::kOddShape ? odd_shape : 0);
    return spread;
  }
};

struct FamilyWeights {
  Network network;                    ///< Empty: the analytic model stands alone.
  std::array<Spread, kBases> spread;  ///< By Basis.
  /// α in t_d = model_d · (t_o / model_o)^α: the part of the origin's residual that carries over to
  /// a GPU of the same compute capability, and to any other.
  double carry_near = 0.8;
  double carry_far = 0.3;
};

struct Weights {
  Effects effects;
  std::array<FamilyWeights, kFamilies> families;
  /// The classes that were measured, by "gpu:", "calibration:" and "sm:" group, and on "all".
  /// Those that ran in TF32 have a key of their own.
  std::map<std::string, std::bitset<kKernelClasses>, std::less<>> evidence;
  StepSigmas step_sigmas;
  /// What was fitted and how, such as {"seed", "1"}.
  std::map<std::string, std::string, std::less<>> about;

  [[nodiscard]] const FamilyWeights& of(Family family) const {
    return families[static_cast<std::size_t>(family)];
  }
  FamilyWeights& of(Family family) { return families[static_cast<std::size_t>(family)]; }
};

/// Notes that `type` was measured on `device`: op by op, or else only within whole steps, which
/// tell as much as a calibration does.
void add_evidence(Weights& weights, const Device& device, KernelType type, bool op_by_op);

/// Notes that a calibration measured `type`, which says nothing of other GPUs.
void add_calibration(Weights& weights, const Device& device, KernelType type);

/// What the estimate for a kernel of this type rests on, as users are told.
Basis basis_of(const Weights& weights, const Device& device, KernelType type);

/// Which of its family's spreads applies: the same, but only measurements op by op count.
Basis spread_basis(const Weights& weights, const Device& device, KernelType type);

/// Whether this is the efficient attention backend, which is Ampere's code, on a later generation
/// where nobody measured it.
bool is_untried_old_code(const Weights& weights, const Device& device, KernelType type);

/// How far the estimate for a kernel of this type may be off on `device`.
Spread spread_of(const Weights& weights, const Device& device, KernelType type);

/// The model file (docs/models.md). Reading throws InputError, which calls the file `name`.
std::string serialize(const Weights& weights);
Weights parse_weights(std::string_view bytes, const std::string& name);

}  // namespace wavecast
