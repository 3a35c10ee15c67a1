// Where one op has the batch.
#include <algorithm>

#include "ops/op_info.h"
#include "passes/batch.h"
#include "wavecast/text.h"
#include "word_lists.h"

namespace wavecast {
namespace {

/// Of `left` times `right`. Where both hold the batch it is summed over, as in a weight's gradient.
bool mark_product(const Op& op, const std::vector<Evidence>& evidence, BatchDims& dims) {
  const std::size_t left = operand_of(op, 0) == Operand::kInput ? 0 : dims.size() - 2;
  const std::size_t right = left + 1;
  if (evidence[left] == Evidence::kBatched && evidence[right] == Evidence::kBatched) {
    dims[left] = 1;
    dims[right] = 0;
    return op.phase == Phase::kBackward && !is_gradient(op);  // Else it may pair up the samples.
  }
  if (evidence[left] == Evidence::kBatched) dims[left] = 0;
  if (evidence[right] == Evidence::kBatched) dims[right] = 1;
  if (left > 0 && evidence[0] == Evidence::kBatched) dims[0] = 0;
  return true;
}

/// The widest input that holds the batch shows where, and the others line up with it from the
/// right.
bool mark_broadcast(const Op& op, const std::vector<Evidence>& evidence, std::int64_t batch,
                    BatchDims& dims) {
  const Shape* widest = nullptr;
  for (std::size_t j = 0; j < dims.size(); ++j) {
    const Shape& shape = op.inputs[j].shape;
    if (evidence[j] != Evidence::kBatched) continue;
    if (widest == nullptr || element_count(shape) > element_count(*widest)) widest = &shape;
    if (const auto own = candidate_dims(shape, batch); !own.empty()) dims[j] = own.front();
  }
  const std::vector<std::size_t> candidates = candidate_dims(*widest, batch);
  if (candidates.empty()) return element_count(*widest) <= 1;
  if (op_info(op.name).batch == BatchRule::kPicked) return true;

  const std::size_t from_right = widest->size() - candidates.front();
  for (std::size_t j = 0; j < dims.size(); ++j) {
    const TensorSpec& tensor = op.inputs[j];
    if (tensor.shape.size() < from_right) continue;
    const std::size_t dim = tensor.shape.size() - from_right;
    const std::int64_t size = tensor.shape[dim];
    if (size != (*widest)[candidates.front()]) continue;
    if (evidence[j] == Evidence::kWeight && size > 1 && !is_expanded(tensor)) return false;
    if (evidence[j] == Evidence::kBatched || size > 1) dims[j] = dim;
  }
  return true;
}

/// The ops whose definition says where the batch is. False if `op` is not one.
bool mark_defined(const Op& op, const std::vector<Evidence>& evidence, std::int64_t batch,
                  BatchDims& dims) {
  if (is_recurrent(op)) {
    for (std::size_t j = 0; j < dims.size(); ++j) {
      if (op.inputs[j].shape.size() == 3) dims[j] = 1;
    }
    if (integers_of(op, "batch_first") == Shape{1}) dims[0] = 0;
  } else if (is_attention(op)) {
    for (std::size_t j = 0; j < dims.size(); ++j) {
      const Shape& shape = op.inputs[j].shape;
      const bool mask_of_each = shape.size() == op.inputs[0].shape.size() && !shape.empty() &&
                                (shape[0] > 1 || evidence[j] == Evidence::kBatched);
      if (j < 3 || (mask_of_each && shape[0] % batch == 0)) dims[j] = 0;
    }
  } else if (op_info(op.name).batch == BatchRule::kFirst) {
    dims[0] = 0;
    if (dims.size() > 1 && operand_of(op, 1) == Operand::kTarget) dims[1] = 0;
  } else {
    return false;
  }
  return true;
}

}  // namespace

bool holds_batch(const BatchDims& dims) {
  return std::ranges::any_of(dims, [](const auto& dim) { return dim.has_value(); });
}

Shape integers_of(const Op& op, std::string_view key) {
  const auto found = op.args.find(key);
  Shape integers;
  if (found == op.args.end()) return integers;
  for (const std::string_view word : words_of(found->second, "x")) {
    if (const auto integer = parse_number<std::int64_t>(word)) integers.push_back(*integer);
  }
  return integers;
}

std::vector<std::size_t> candidate_dims(const Shape& shape, std::int64_t batch) {
  std::vector<std::size_t> dims;
  if (shape.size() > 2 && shape[0] != batch && shape[1] == batch && batch > 1) dims.push_back(1);
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] % batch == 0) dims.push_back(dim);
  }
  return dims;
}

std::optional<BatchDims> batch_dims(const Op& op, const std::vector<Evidence>& evidence,
                                    std::int64_t batch) {
  BatchDims dims(op.inputs.size());
  if (std::ranges::count(evidence, Evidence::kBatched) == 0) return dims;
  const OpInfo& info = op_info(op.name);
  const BatchRule rule = info.batch;
  // Compiled code hands a product its result too, and runs the rest in kernels that show no batch.
  const bool compiled = (rule == BatchRule::kMatrix || rule == BatchRule::kStack) &&
                        dims.size() > info.operands.size();
  if (compiled) return std::nullopt;
  bool clear = true;
  if (rule == BatchRule::kGrouped) {
    clear = dims.size() >= 2 && evidence[0] == Evidence::kBatched &&
            evidence[1] != Evidence::kNone && mark_product(op, evidence, dims);
  } else if (rule == BatchRule::kMatrix && dims.size() >= 2) {
    clear = mark_product(op, evidence, dims);
  } else if (rule == BatchRule::kStack) {
    for (std::size_t j = 0; j < dims.size(); ++j) {
      if (j + 2 < dims.size() && evidence[j] != Evidence::kBatched) continue;
      dims[j] = 0;
      clear = clear && (evidence[j] != Evidence::kWeight || is_expanded(op.inputs[j]));
    }
  } else if (!mark_defined(op, evidence, batch, dims)) {
    clear = mark_broadcast(op, evidence, batch, dims);
  }
  for (std::size_t j = 0; j < dims.size(); ++j) {
    const Shape& shape = op.inputs[j].shape;
    const std::optional<std::size_t> dim = dims[j];
    if (dim && (*dim >= shape.size() || shape[*dim] % batch != 0)) clear = false;
  }
  return clear ? std::optional(dims) : std::nullopt;
}

}  // namespace wavecast
