#include "explain/remedies.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>
#include <variant>
#include <vector>

#include "cost/kernels/attention_backend.h"
#include "explain/holdups.h"
#include "explain/host_edits.h"
#include "graph/compiled.h"
#include "graph/recording.h"
#include "judgements.h"
#include "ops/op_info.h"
#include "passes/batch.h"
#include "passes/gradients.h"
#include "passes/tuning.h"
#include "transfer/origin_settings.h"
#include "transfer/stand_in.h"
#include "wavecast/models.h"

namespace wavecast {
namespace {

using MaybeOffer = std::optional<Offer>;

constexpr std::string_view kNeedsShapes = "it has no shapes. Profile with record_shapes=True.";

// ---- What the step is like ----

const std::vector<Op>& ops_of(const Findings& found) { return found.step.layout().distinct().ops; }

bool is_traced(const Findings& found) { return !found.step.graph().step().host_events.empty(); }

bool can_fuse(const Findings& found) { return found.step.graph().has_edges() && !is_traced(found); }

bool is_compiled(const Findings& found) {
  return found.step.graph().facts().fused || std::ranges::any_of(ops_of(found), [](const Op& op) {
           return op.name.starts_with("triton_");
         });
}

double share_of(const Findings& found, Cause cause) {
  double time_ms = 0;
  for (const StepPart& part : found.explanation.parts) {
    if (part.cause == cause) time_ms += part.time_ms;
  }
  return time_ms / found.step.run().prediction.step_ms;
}

bool waits_by(const Findings& found, Wait::Kind kind) {
  const std::vector<Wait> waits =
      waits_of(found.step.layout().graph(), *found.step.run().simulation.program);
  return std::ranges::count(waits, kind, &Wait::kind) > 0;
}

/// The kernels of libraries that the step runs, with typical ones for ops without shapes.
template <typename Part, typename Test>
bool any_part(const Findings& found, Test test) {
  return std::ranges::any_of(found.step.timer().routes().works, [&](const OpWork& work) {
    return std::ranges::any_of(work.parts, [&](const Work& part) {
      return std::holds_alternative<Part>(part) && test(std::get<Part>(part), work);
    });
  });
}

template <typename Test>
bool any_typed_part(const Findings& found, Test test) {
  const auto of_type = [&](const auto& part, const OpWork&) { return test(part.dtype); };
  return any_part<Product>(found, of_type) || any_part<Convolution>(found, of_type) ||
         any_part<Attention>(found, of_type) || any_part<Recurrence>(found, of_type);
}

bool lacks_shapes(const Findings& found) {
  const std::vector<Route>& routes = found.step.timer().routes().ops;
  return std::ranges::count(routes, Route::Kind::kStandIn, &Route::kind) > 0;
}

// ---- When each remedy applies, and its line ----

MaybeOffer offer_workers(const Findings& found) {
  if (!is_traced(found)) {
    return Offer{.unknown = "it has no times of the host. Profile a few real steps."};
  }
  constexpr double kLeastShare = judged::kLeastSpeedup - 1;
  const bool has_spans = recording_of(found.step.graph().step()).loader_ms > 0;
  if (share_of(found, Cause::kLoading) < kLeastShare) {
    if (has_spans || share_of(found, Cause::kHost) < kLeastShare) return std::nullopt;
    return Offer{.unknown = "it has no spans of a DataLoader to say what the long pauses are."};
  }
  return Offer{"DataLoader(dataset, num_workers=8, persistent_workers=True)",
               has_spans
                   ? "Needs enough workers and cores to keep up."
                   : "The trace has no DataLoader spans: this takes the pause to be loading."};
}

MaybeOffer offer_no_reads(const Findings& found) {
  if (waits_by(found, Wait::Kind::kRead)) {
    return Offer{"total += loss.detach()  # and .item() only when you log"};
  }
  if (!waits_by(found, Wait::Kind::kSynchronize)) return std::nullopt;
  return Offer{"# torch.cuda.synchronize()", "Keep it only around what you time."};
}

MaybeOffer offer_pinning(const Findings& found) {
  if (!waits_by(found, Wait::Kind::kUpload)) return std::nullopt;
  return Offer{"DataLoader(dataset, pin_memory=True); batch.to(device, non_blocking=True)"};
}

MaybeOffer offer_tf32(const Findings& found) {
  if (found.step.device().peak_tflops.tensor_tf32 <= 0) return std::nullopt;
  const Precision& precision = found.step.timer().precision();
  const auto is_off = [&](bool usual) {
    return [&precision, usual](const auto& part, const OpWork& work) {
      return part.dtype == DType::kFloat32 &&
             !(precision.forced ? usual : work.tf32.value_or(usual));
    };
  };
  const bool cudnn = any_part<Convolution>(found, is_off(precision.tf32_cudnn)) ||
                     any_part<Recurrence>(found, is_off(precision.tf32_cudnn));
  if (!cudnn && !any_part<Product>(found, is_off(precision.tf32_products))) return std::nullopt;
  return Offer{fmt::format("torch.backends.cuda.matmul.allow_tf32 = {}True",
                           cudnn ? "torch.backends.cudnn.allow_tf32 = " : "")};
}

template <DType kHalf>
MaybeOffer offer_autocast(const Findings& found) {
  const PeakTflops& peak = found.step.device().peak_tflops;
  const bool is_best =
      peak.tensor_fp16 > 0 && (peak.tensor_bf16 > 0) == (kHalf == DType::kBFloat16);
  if (!is_best || !any_typed_part(found, [](DType type) { return type == DType::kFloat32; }) ||
      any_typed_part(found, [](DType type) { return element_bytes(type) < 4; })) {
    return std::nullopt;
  }
  if (lacks_shapes(found)) return Offer{.unknown = std::string(kNeedsShapes)};
  const bool scales = kHalf == DType::kFloat16 && has_backward(found.step.graph());
  return Offer{fmt::format("with torch.autocast(\"cuda\", dtype=torch.{}):", to_string(kHalf)),
               scales ? "Needs a GradScaler, whose own time is not counted." : ""};
}

MaybeOffer offer_channels_last(const Findings& found) {
  const Graph& graph = found.step.graph();
  if (graph.facts().fused || runs_channels_last(graph.step())) return std::nullopt;
  if (lacks_shapes(found)) {
    if (!std::ranges::any_of(ops_of(found), is_convolution)) return std::nullopt;
    return Offer{.unknown = std::string(kNeedsShapes)};
  }
  if (!has_channels_first(graph)) return std::nullopt;
  return Offer{"model.to(memory_format=torch.channels_last)  # and the images"};
}

/// The fused backend that could take over some attention that runs on math.
std::optional<Backend> better_backend(const Findings& found) {
  const Device& device = found.step.device();
  for (const Backend backend : {Backend::kFlash, Backend::kEfficient}) {
    const auto gains = [&](Attention attention, const OpWork&) {
      if (choose_backend(attention, device) != Backend::kMath) return false;
      attention.wanted_backend = backend;
      return choose_backend(attention, device) == backend;
    };
    if (any_part<Attention>(found, gains)) return backend;
  }
  return std::nullopt;
}

bool writes_attention_out(const Findings& found) {
  const auto takes_scores = [](const Op& op) {
    return kind_of(op) == OpKind::kSoftmax && !op.inputs.empty() && op.inputs[0].shape.size() == 4;
  };
  return std::ranges::any_of(ops_of(found), takes_scores) &&
         std::ranges::count(ops_of(found), "bmm", &Op::name) > 0;
}

MaybeOffer offer_fused_attention(const Findings& found) {
  if (const std::optional<Backend> backend = better_backend(found)) {
    return Offer{fmt::format("with sdpa_kernel(SDPBackend.{}_ATTENTION):",
                             backend == Backend::kFlash ? "FLASH" : "EFFICIENT")};
  }
  if (!writes_attention_out(found)) return std::nullopt;
  return Offer{.unknown =
                   "attention runs as products and a softmax. Record the step with "
                   "F.scaled_dot_product_attention, and compare."};
}

MaybeOffer offer_fused_optimizer(const Findings& found) {
  const std::optional<std::string_view> optimizer = unfused_optimizer(found.step.graph());
  if (!optimizer) return std::nullopt;
  return Offer{fmt::format("torch.optim.{}(model.parameters(), ..., fused=True){}", *optimizer,
                           optimizer == "Adam" ? "  # or AdamW" : "")};
}

MaybeOffer offer_compile(const Findings& found) {
  if (is_compiled(found)) return std::nullopt;
  if (!can_fuse(found)) {
    return Offer{.unknown = "it does not say which op reads which tensor. Capture the step."};
  }
  return Offer{"model = torch.compile(model)", "Assumes no graph breaks, and the loss inside."};
}

MaybeOffer offer_cuda_graphs(const Findings& found) {
  const bool has_graphs = found.step.graph().facts().fused == compiled::kGraphsMode;
  const double launches = share_of(found, Cause::kLaunches);
  if (has_graphs || launches < judged::kLeastShareForGraphs) return std::nullopt;
  // Their gain would mostly be that of hiding the loader, which its workers do for less.
  if (launches < share_of(found, Cause::kLoading)) return Offer{.later = true};
  if (can_fuse(found)) {
    return Offer{"model = torch.compile(model, mode=\"reduce-overhead\")",
                 "Compiles too. Needs shapes that stay the same."};
  }
  return Offer{"with torch.cuda.graph(graph): step()  # once, and then graph.replay()",
               "Needs shapes that stay the same, and no wait inside a graph."};
}

MaybeOffer offer_larger_batch(const Findings& found) {
  if (lacks_shapes(found)) return Offer{.unknown = std::string(kNeedsShapes)};
  const Graph& graph = found.step.graph();
  const std::optional<Batch> batch = find_batch(graph);
  if (!batch) return Offer{.unknown = "its batch dimension is not certain. Capture the step."};
  return Offer{fmt::format("DataLoader(dataset, batch_size={})", 2 * batch->size),
               has_backward(graph)
                   ? "The gain is for each sample; the learning rate may need tuning."
                   : "The gain is for each sample."};
}

// ---- How each is simulated ----

template <PrecisionMode kMode>
void set_precision(const Findings& /*found*/, Settings& settings) {
  settings.what_if.precision_mode = kMode;
}

void set_compile(const Findings& found, Settings& settings) {
  if (can_fuse(found) && !is_compiled(found)) settings.what_if.compile = CompileMode::kDefault;
}

void set_larger_batch(const Findings& found, Settings& settings) {
  settings.samples = 2;
  settings.what_if.batch = settings.samples * find_batch(found.step.graph()).value().size;
}

/// The GPU that the step's times are from, else the one that it is explained on.
const Device& timed_on(const Graph& graph, const Findings& found, const Settings& settings) {
  const std::optional<std::string>& origin = graph.step().origin;
  return origin ? settings.options.catalog->get(*origin) : found.step.device();
}

Graph edit_layout(const Graph& graph, const Findings& found, const Settings& settings) {
  Graph changed = with_channels_last(graph);
  if (!graph.step().origin) return changed;
  Workload step = changed.step();
  carry_times(graph.step(), step, timed_on(graph, found, settings), 1,
              settings.options.models->weights());
  return {std::move(step), std::vector<Lineage>(graph.size()), changed.recorded_tensors()};
}

/// A fused kernel looks for an overflow itself.
Graph edit_optimizer(const Graph& graph, const Findings& /*found*/, const Settings& /*settings*/) {
  return without_waits(with_fused_optimizer(graph), {Wait::Kind::kScaler});
}

constexpr auto kRemedies = std::to_array<Remedy>({
    {.id = "loader",
     .title = "Hide the data loader",
     .offer = offer_workers,
     .edit = [](const Graph& graph, const Findings&,
                const Settings&) { return without_loading(graph); }},
    {.id = "item",
     .title = "Drop .item() and synchronize()",
     .offer = offer_no_reads,
     .edit =
         [](const Graph& graph, const Findings&, const Settings&) {
           return without_waits(graph, {Wait::Kind::kRead, Wait::Kind::kSynchronize});
         }},
    {.id = "pin_memory",
     .title = "Copy the batch without waiting",
     .offer = offer_pinning,
     .edit =
         [](const Graph& graph, const Findings& found, const Settings& settings) {
           return with_pinned_uploads(graph, timed_on(graph, found, settings));
         }},
    {.id = "tf32",
     .title = "Allow TF32",
     .rivals = "precision",
     .offer = offer_tf32,
     .set = [](const Findings&, Settings& settings) { settings.options.tf32 = Tf32::kOn; }},
    {.id = "bf16",
     .title = "Autocast to bf16",
     .rivals = "precision",
     .offer = offer_autocast<DType::kBFloat16>,
     .set = set_precision<PrecisionMode::kBf16>},
    {.id = "fp16",
     .title = "Autocast to fp16",
     .rivals = "precision",
     .offer = offer_autocast<DType::kFloat16>,
     .set = set_precision<PrecisionMode::kFp16>},
    {.id = "channels_last",
     .title = "Put the channels last",
     .offer = offer_channels_last,
     .edit = edit_layout},
    {.id = "attention",
     .title = "Use fused attention",
     .offer = offer_fused_attention,
     .set = [](const Findings& found,
               Settings& settings) { settings.what_if.attention = better_backend(found); }},
    {.id = "fused_optimizer",
     .title = "Fuse the optimizer",
     .offer = offer_fused_optimizer,
     .edit = edit_optimizer},
    {.id = "compile",
     .title = "Compile the model",
     .rivals = "compile",
     .offer = offer_compile,
     .set = set_compile},
    {.id = "cuda_graphs",
     .title = "Replay CUDA graphs",
     .rivals = "compile",
     .offer = offer_cuda_graphs,
     .set = set_compile,
     .edit = [](const Graph& graph, const Findings&,
                const Settings&) { return with_cuda_graphs(graph); }},
    {.id = "batch",
     .title = "Double the batch",
     .offer = offer_larger_batch,
     .set = set_larger_batch},
});

}  // namespace

std::span<const Remedy> remedies() { return kRemedies; }

}  // namespace wavecast
