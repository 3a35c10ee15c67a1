// The main job: a workload goes in, and its step time on other GPUs comes out.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wavecast/architecture.h"
#include "wavecast/basis.h"
#include "wavecast/catalog.h"
#include "wavecast/memory.h"
#include "wavecast/models.h"
#include "wavecast/parallelism.h"
#include "wavecast/timeline.h"
#include "wavecast/training.h"
#include "wavecast/workload.h"

namespace wavecast {

/// Whether float32 products, convolutions and RNNs use TF32 on GPUs that have it.
enum class Tf32 : std::uint8_t {
  kDefault,  ///< What the op or the origin's kernels say, else PyTorch's defaults.
  kOn,
  kOff,
};

struct PredictOptions {
  Tf32 tf32 = Tf32::kDefault;
  const Catalog* catalog = &Catalog::builtin();  ///< Where the workload's origin is looked up.
  const Models* models = nullptr;                ///< Null: the built-in ones.
  /// None: as the workload ran, with any collectives keeping their measured times.
  std::optional<Parallelism> parallelism;
  bool schedule = false;     ///< Whether to fill `Prediction::schedule`.
  std::optional<Host> host;  ///< None: as it was measured, or else a typical one.
};

struct PhaseTimes {
  double forward_ms = 0;
  double backward_ms = 0;
  double optimizer_ms = 0;
  double other_ms = 0;
};

struct OpPrediction {
  double time_ms = 0;  ///< One call.
  Method method = Method::kGuess;
};

struct Prediction {
  std::string device;
  Basis basis = Basis::kDatasheet;
  double step_ms = 0;      ///< Wall time per step.
  double step_ms_low = 0;  ///< With `step_ms_high`, its 80% range.
  double step_ms_high = 0;
  double kernel_ms = 0;       ///< Without collectives, copies and memsets; the sum of `phases`.
  double modelled_share = 0;  ///< Of `kernel_ms`, the part that is not a guess.
  Bound bound = Bound::kGpu;
  PhaseTimes phases;
  double communication_ms = 0;          ///< All of a step's collectives.
  double exposed_communication_ms = 0;  ///< The part of that which computation does not hide.
  MemoryEstimate memory;
  std::vector<DType> unsupported_dtypes;  ///< Used by the workload, and lacking on this GPU.
  std::vector<OpPrediction> ops;          ///< One for each of the workload's ops, in order.
  Schedule schedule;                      ///< If asked for: the workload's own ops.
  /// With `schedule`, and on its clock: those that `PredictOptions::parallelism` adds.
  std::vector<ScheduledCollective> collectives;
  std::vector<AttentionBackend> attention;  ///< The backends that the step's attentions run on.
  /// Whether cuDNN is among them only because recent releases of PyTorch prefer it on this GPU.
  bool assumes_cudnn = false;
  StepLayout layout;
  std::optional<double> tokens_per_s;  ///< Of all the GPUs together.
  /// Of each GPU: the model's FLOPs, without recomputation. None if shapes do not tell them.
  std::optional<double> tflops;
  std::optional<double> mfu;  ///< That as a fraction of the GPU's dense peak for their type.
  std::optional<Node> node;   ///< With `PredictOptions::parallelism`: the one that was assumed.
};

struct Forecast {
  std::vector<Prediction> predictions;  ///< In the order of the destinations.
  std::vector<std::string> warnings;    ///< The workload's own, then the predictor's.
};

/// Throws InputError if an op's shapes or arguments are impossible.
Forecast predict(const Workload& workload, std::span<const Device> destinations,
                 const PredictOptions& options = {});

std::string_view to_string(Tf32 tf32);

}  // namespace wavecast
