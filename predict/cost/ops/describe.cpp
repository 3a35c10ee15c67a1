#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>

#include "cost/ops/call.h"
#include "cost/ops/generated.h"
#include "graph/compiled.h"

namespace wavecast {
namespace {

struct Flops {
  double operator()(const MemoryKernel& s) const { return s.instructions; }
  double operator()(const Product& p) const { return 2 * p.batch * p.m * p.n * p.k; }
  double operator()(const Convolution& c) const {
    return 2 * c.batch * c.out_positions * c.out_channels * c.in_channels / c.groups * c.taps;
  }
  // The gradient is five products to the forward's two, as it computes the scores again.
  double operator()(const Attention& a) const {
    const double visible = a.causal ? std::min(a.queries, a.keys) : 0;
    const double scores =
        a.causal ? a.queries * visible - visible * (visible - 1) / 2 : a.queries * a.keys;
    const double depth = a.gradient ? 3 * a.head_dim + 2 * a.value_dim : a.head_dim + a.value_dim;
    return 2 * a.batch * a.heads * scores * depth;
  }
  double operator()(const Recurrence& r) const {
    return 2 * r.steps * r.batch * r.gates * r.hidden * r.hidden;
  }
};

struct Bytes {
  double operator()(const MemoryKernel& s) const { return s.bytes; }
  double operator()(const Product& p) const {
    const double result_bytes = std::max(element_bytes(p.dtype), 2);  // fp8 gives 16-bit results.
    return p.batch * ((p.m + p.n) * p.k * element_bytes(p.dtype) + p.m * p.n * result_bytes);
  }
  double operator()(const Convolution& c) const {
    // A stride wider than the filter skips input, but its gradient is written whole.
    const double touched = c.pass == Pass::kInputGradient
                               ? c.in_positions
                               : std::min(c.in_positions, 2 * c.out_positions * c.taps);
    return element_bytes(c.dtype) *
           (c.batch * (c.in_channels * touched + c.out_channels * c.out_positions) +
            c.out_channels * c.in_channels / c.groups * c.taps);
  }
  // The gradient reads and writes each operand, and sums the queries' gradient in float32.
  double operator()(const Attention& a) const {
    const double rows = a.batch * (a.heads * a.queries + a.kv_heads * a.keys);
    const double once =
        (rows * (a.head_dim + a.value_dim) + a.mask_elements) * element_bytes(a.dtype);
    return a.gradient ? 2.5 * once + 3 * 4 * a.batch * a.heads * a.queries * a.head_dim : once;
  }
  double operator()(const Recurrence& r) const {
    return r.steps * r.gates * r.hidden * (r.hidden + 4 * r.batch) * element_bytes(r.dtype);
  }
};

struct HalveBatch {
  bool operator()(MemoryKernel& s) const {
    for (double* amount : {&s.bytes, &s.instructions, &s.serial_cycles}) *amount /= 2;
    return true;
  }
  bool operator()(Product& p) const { return (p.*p.batch_size /= 2) >= 1; }
  bool operator()(Attention& a) const {
    a.mask_elements /= 2;
    return (a.batch /= 2) >= 1;
  }
  bool operator()(auto& other) const { return (other.batch /= 2) >= 1; }
};

}  // namespace

bool halve_batch(OpWork& work) {
  return std::ranges::all_of(work.parts, [](Work& part) { return std::visit(HalveBatch(), part); });
}

const CostRules& cost_rules() {
  static const CostRules rules = [] {
    CostRules all;
    for (const auto add : {add_attention, add_convolutions, add_copies, add_fused, add_indexing,
                           add_losses, add_norms, add_optimizers, add_pointwise, add_pooling,
                           add_products, add_quantized, add_recurrent, add_reductions}) {
      add(all);
    }
    return all;
  }();
  return rules;
}

OpWork describe(const Op& op) {
  const std::string& rule = op_info(op.name).cost_rule;
  // One that states its group is timed on the links.
  if (kind_of(op) == OpKind::kCollective && op.args.contains("ranks")) return {};
  const Call call(op);
  if (call.flag(compiled::kInlined)) return {.parts = generated_kernels(call)};
  if (rule.empty()) return guess(op);
  OpWork work{.parts = cost_rules().at(rule)(call)};
  std::ranges::move(generated_kernels(call), std::back_inserter(work.parts));
  if (!call.text("tf32").empty()) work.tf32 = call.flag("tf32");
  // Nothing is launched for an empty tensor.
  std::erase_if(work.parts, [](const Work& part) {
    return !std::holds_alternative<MemoryKernel>(part) && !(flops(part) > 0);
  });
  return work;
}

std::string identity(const Op& op) {
  std::string key = fmt::format("{}|{}|{}", op.name, is_gradient(op), format_args(op));
  for (const TensorSpec& input : op.inputs) {
    fmt::format_to(std::back_inserter(key), "|{}/{}/{}{}", fmt::join(input.shape, "x"),
                   fmt::join(input.strides, "x"), to_string(input.dtype),
                   input.requires_grad.value_or(true));
  }
  return key;
}

double flops(const Work& work) { return std::visit(Flops(), work); }
double bytes(const Work& work) { return std::visit(Bytes(), work); }

}  // namespace wavecast
