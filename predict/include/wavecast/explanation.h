// Where a step's time goes on one GPU, and what would make it faster (docs/explain.md).
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wavecast/workload.h"

namespace wavecast {

/// What a stretch of a step is spent on.
enum class Cause : std::uint8_t {
  kKernels,
  kCommunication,
  kCopies,
  kLoading,
  kLaunches,
  kWait,  ///< Launches that are late because the host waited for the GPU.
  kHost,  ///< A long pause that is not the loader's.
  kGaps,  ///< The GPU stands still with work in its queue, or waits for another pipeline stage.
};

/// Either time adds up to the step over all the parts.
struct StepPart {
  Cause cause = Cause::kKernels;
  std::string name;    ///< A family of kernels, a collective, or the op that waits.
  std::string detail;  ///< Such as where in the step it is. May be empty.
  /// Along the critical path. Launches, copies and collectives count only while no kernel runs
  /// beside them, and those kernels count instead.
  double time_ms = 0;
  double critical_ms = 0;  ///< Of the critical path alone, whatever runs beside it.
};

/// These add up to the step. Where streams overlap, the first that applies counts.
struct GpuActivity {
  double compute_ms = 0;
  double communication_ms = 0;
  double copies_ms = 0;
  double idle_ms = 0;
};

/// One row of a picture of the step. Times run from 0, when the GPU has finished the step before.
struct Lane {
  struct Span {
    Cause cause = Cause::kKernels;
    std::string name;
    double start_ms = 0;
    double end_ms = 0;
  };

  std::string name;
  std::vector<Span> spans;  ///< In order of time. Neighbours that are alike are joined.
};

/// All the calls of an op with one set of shapes.
struct RooflineOp {
  std::string op;
  std::string inputs;
  std::string dtype;
  Phase phase = Phase::kForward;
  std::int64_t count = 0;
  double time_ms = 0;
  double roofline_ms = 0;  ///< Its arithmetic or its bytes at the datasheet's peak.
  std::string reason;
};

/// A simulated step after some change. Speed-ups are for each sample.
struct Gain {
  double step_ms = 0;
  double speedup = 1;
  double speedup_low = 1;  ///< With `speedup_high`, its 80% range.
  double speedup_high = 1;
};

struct Suggestion {
  std::string id;  ///< Stable: "loader", "bf16".
  std::string title;
  std::string code;  ///< The line of PyTorch.
  std::string note;  ///< What the gain assumes, or the change costs. May be empty.
  Gain gain;
};

/// A change that may help, but whose gain the input does not tell.
struct OpenQuestion {
  std::string id;
  std::string title;
  std::string reason;
};

/// The best few changes that keep the batch and the GPU, and those that gain only after them.
struct Combination {
  std::vector<std::string> ids;
  std::vector<std::string> titles;
  Gain gain;
};

/// The next class of GPU, against this one.
struct FasterGpu {
  std::string device;
  Gain now;
  std::optional<Gain> after;  ///< With `Explanation::together` on both.
};

struct Explanation {
  std::vector<StepPart> parts;  ///< The longest first.
  GpuActivity gpu;
  std::vector<Lane> timeline;
  std::vector<RooflineOp> roofline;     ///< Those that lose most time against it.
  std::vector<Suggestion> suggestions;  ///< The largest gain first.
  std::vector<Suggestion> no_gain;      ///< Those that apply, but gain under 1%.
  std::vector<OpenQuestion> cannot_tell;
  std::optional<Combination> together;
  std::optional<FasterGpu> faster_gpu;
  std::vector<std::string> notes;
};

std::string_view to_string(Cause cause);

}  // namespace wavecast
