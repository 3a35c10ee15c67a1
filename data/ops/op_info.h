// What is known of each op by its name: the rows of ops.csv and aliases.csv (docs/ops.md).
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wavecast/workload.h"

namespace wavecast {

enum class OpKind : std::uint8_t {
  kOther,
  kProduct,
  kVectorProduct,
  kConvolution,
  kAttention,
  kRecurrent,
  kNorm,
  kSoftmax,
  kPointwise,
  kReduction,
  kScan,
  kPooling,
  kIndexing,
  kLoss,
  kCopy,
  kCreation,
  kLists,  ///< One kernel over lists of tensors.
  kView,
  kBookkeeping,
  kCollective,
  kTransfer,  ///< A copy between the host and the GPU, or a wait for the GPU.
};

/// The part that a tensor plays in an op.
enum class Operand : std::uint8_t {
  kInput,
  kFactor,  ///< A product's right side, which may be data or a weight.
  kAddend,  ///< What is added to a product, which may be data or a bias.
  kWeight,
  kBias,
  kTable,      ///< An embedding's.
  kStatistic,  ///< A norm's running mean or variance.
  kState,      ///< An RNN's.
  kIndices,
  kMask,
  kTarget,
};

/// Where an op's inputs hold the batch.
enum class BatchRule : std::uint8_t {
  kBroadcast,  ///< Where the widest input does; the others line up with it.
  kMatrix,     ///< In the rows of the left factor, or the columns of the right.
  kStack,      ///< In the first dimension of both factors.
  kFirst,      ///< In the first dimension of the input and of any target.
  kPicked,     ///< Each input has its own place for it.
  kGrouped,    ///< In the rows of a grouped product, whichever group they are in.
};

/// What CUDA's autocast does with an op ("CUDA op-specific behavior" in torch.amp's manual).
enum class Autocast : std::uint8_t {
  kNone,
  kLower,          ///< Its inputs are cast to 16 bits.
  kFloat32,        ///< Its inputs are cast to float32.
  kFloat32Result,  ///< It is asked for a result in float32.
  kWidest,         ///< Its inputs are cast to the widest type among them.
};

/// How an op's span in a profiler's trace relates to those inside it.
enum class Nest : std::uint8_t {
  kPlain,      ///< An op only if it does work itself.
  kCopy,       ///< A cast or a copy: an op of its own, even inside another.
  kWhole,      ///< One op, with all that it calls.
  kByBackend,  ///< Whole under a backend's name. Without one it runs as many plain ops.
  kThrough,    ///< A view, an allocation or a composite, which does no work itself.
};

/// What Inductor makes of an op (docs/compile.md).
enum class Fusion : std::uint8_t {
  kNone,       ///< It keeps its own kernels.
  kPointwise,  ///< An expression, which can be inlined into what reads it.
  kReduction,
  kRow,      ///< A reduction and then an expression of its results, as one kernel.
  kChannel,  ///< The same as two kernels.
  kWindow,   ///< A loop that reads its input from memory.
  kLookup,   ///< An expression that reads a part of a table. Its gradient keeps its own kernels.
  kPick,     ///< A sum of one element from each row.
};

struct OpInfo {
  std::string name;  ///< With a final "*", it stands for every name that starts so.
  std::size_t row = 0;
  OpKind kind = OpKind::kOther;
  std::vector<Operand> operands;
  Operand further_operands = Operand::kInput;
  BatchRule batch = BatchRule::kBroadcast;
  Autocast autocast = Autocast::kNone;
  Nest nest = Nest::kPlain;
  std::string cost_rule;  ///< Empty: the op's time is a guess.
  Args cost_parameters;
  Fusion fusion = Fusion::kNone;
};

struct OpAlias {
  std::string op;
  Args implies;
  /// Of a backward op: where the forward's inputs are among its tensors.
  std::optional<std::vector<std::size_t>> forward_inputs;
};

std::span<const OpInfo> all_ops();

/// The row for a name or an alias. An unknown name gets one that is blank.
const OpInfo& op_info(std::string_view name);

/// Null if `name` is no alias.
const OpAlias* find_alias(std::string_view name);

inline OpKind kind_of(const Op& op) { return op_info(op.name).kind; }

Operand operand_of(const Op& op, std::size_t input);

/// Whether the op's definition makes this input a trained weight.
bool is_weight(const Op& op, std::size_t input);

/// The same, or a running statistic: a part of the model rather than of the batch.
bool is_of_model(const Op& op, std::size_t input);

}  // namespace wavecast
