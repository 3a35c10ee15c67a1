#include "plan/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cstddef>
#include <numeric>
#include <string>
#include <string_view>

#include "passes/sharding.h"

namespace wavecast {
namespace {

class Arguments {
 public:
  void add(std::string_view name, const auto& value) {
    words_.push_back(fmt::format("--{} {}", name, value));
  }
  void add(std::string_view name) { words_.push_back(fmt::format("--{}", name)); }
  void add_degree(std::string_view name, int degree) {
    if (degree > 1) add(name, degree);
  }
  [[nodiscard]] std::string text() const { return fmt::to_string(fmt::join(words_, " ")); }

 private:
  std::vector<std::string> words_;
};

std::int64_t samples_in_update(const Candidate& layout) {
  return layout.batch * layout.accumulation * layout.parallelism.dp();
}

bool is_zero(Strategy strategy) {
  return strategy == Strategy::kZero1 || strategy == Strategy::kZero2;
}

FrameworkSettings torchtitan_settings(const Candidate& layout,
                                      std::optional<std::int64_t> seq_len) {
  const Parallelism& how = layout.parallelism;
  // It shards over the ranks of context parallelism too, without being told.
  const int shards = std::lcm(shards_of(how).optimizer, how.cp);
  std::vector<std::string> notes;
  if (is_zero(how.strategy) || shards != shards_of(how).optimizer) {
    notes.push_back(
        fmt::format("This is its nearest to {}, and shards differently.", to_string(how.strategy)));
  }
  Arguments arguments;
  arguments.add_degree("parallelism.data_parallel_replicate_degree", how.replicas().ranks / shards);
  arguments.add("parallelism.data_parallel_shard_degree", shards / how.cp);
  if (is_zero(how.strategy)) arguments.add("parallelism.fsdp_reshard_after_forward", "never");
  arguments.add_degree("parallelism.tensor_parallel_degree", how.tp);
  arguments.add_degree("parallelism.context_parallel_degree", how.cp);
  arguments.add_degree("parallelism.expert_parallel_degree", how.ep);
  if (how.pp > 1) {
    arguments.add("parallelism.pipeline_parallel_degree", how.pp);
    arguments.add("parallelism.pipeline_parallel_schedule",
                  how.virtual_stages > 1 ? "Interleaved1F1B" : "1F1B");
    if (how.virtual_stages > 1) {
      notes.push_back(fmt::format("Give each GPU {} stages.", how.virtual_stages));
    }
    arguments.add("parallelism.pipeline_parallel_microbatch_size", layout.batch);
  }
  arguments.add("training.local_batch_size", layout.batch * (how.pp > 1 ? layout.accumulation : 1));
  arguments.add("training.global_batch_size", samples_in_update(layout));
  if (seq_len) arguments.add("training.seq_len", *seq_len);
  arguments.add("activation_checkpoint.mode", to_string(layout.checkpointing));
  if (layout.checkpointing == Checkpointing::kSelective) {
    arguments.add("activation_checkpoint.selective_ac_option", "op");
  }
  return {"torchtitan", arguments.text(), fmt::to_string(fmt::join(notes, " "))};
}

FrameworkSettings megatron_settings(const Candidate& layout, std::optional<std::int64_t> seq_len) {
  const Parallelism& how = layout.parallelism;
  FrameworkSettings result{"Megatron"};
  Arguments arguments;
  arguments.add("tensor-model-parallel-size", how.tp);
  if (how.tp > 1 && how.sequence_parallel) arguments.add("sequence-parallel");
  arguments.add("pipeline-model-parallel-size", how.pp);
  arguments.add_degree("num-virtual-stages-per-pipeline-rank", how.virtual_stages);
  arguments.add_degree("context-parallel-size", how.cp);
  arguments.add_degree("expert-model-parallel-size", how.ep);
  arguments.add("micro-batch-size", layout.batch);
  arguments.add("global-batch-size", samples_in_update(layout));
  if (seq_len) arguments.add("seq-length", *seq_len);
  if (how.replicas().ranks > 1) arguments.add("overlap-grad-reduce");
  const Shards shards = shards_of(how);
  if (shards.optimizer > 1) arguments.add("use-distributed-optimizer");
  if (shards.gradients > 1) {
    arguments.add("use-megatron-fsdp");
    arguments.add("data-parallel-sharding-strategy",
                  shards.weights > 1 ? "optim_grads_params" : "optim_grads");
    arguments.add("ckpt-format", "fsdp_dtensor");
    arguments.add_degree("num-distributed-optimizer-instances",
                         how.replicas().ranks / shards.optimizer);
  }
  if (layout.checkpointing != Checkpointing::kNone) {
    arguments.add("recompute-granularity", to_string(layout.checkpointing));
  }
  if (layout.checkpointing == Checkpointing::kFull) {
    arguments.add("recompute-method", "uniform");
    arguments.add("recompute-num-layers", 1);
  } else if (layout.checkpointing == Checkpointing::kSelective) {
    result.note = "Its selective recomputation drops other tensors, so check the memory.";
  }
  result.text = arguments.text();
  return result;
}

FrameworkSettings deepspeed_settings(const Candidate& layout) {
  constexpr std::array kStages{0, 3, 1, 2, 3};  // By Strategy.
  const Parallelism& how = layout.parallelism;
  std::vector<std::string> notes;
  if (how.splits_model())
    notes.emplace_back("The model's own code has to split it by the degrees.");
  if (layout.checkpointing != Checkpointing::kNone) {
    notes.push_back(
        fmt::format("Turn on {} checkpointing in the model.", to_string(layout.checkpointing)));
  }
  if (how.pp > 1 && shards_of(how).gradients > 1) {
    return {"DeepSpeed", "", "Its pipelines take no stage of ZeRO above 1."};
  }
  const std::string within_nodes =
      how.strategy == Strategy::kHsdp
          ? fmt::format(R"(, "mics_shard_size": {})", shards_of(how).weights)
          : "";
  return {"DeepSpeed",
          fmt::format(R"({{"train_batch_size": {}, "train_micro_batch_size_per_gpu": {}, )"
                      R"("gradient_accumulation_steps": {}, )"
                      R"("zero_optimization": {{"stage": {}{}}}}})",
                      samples_in_update(layout), layout.batch, layout.accumulation,
                      kStages.at(static_cast<std::size_t>(how.strategy)), within_nodes),
          fmt::to_string(fmt::join(notes, " "))};
}

}  // namespace

std::vector<FrameworkSettings> settings_for(const Candidate& layout,
                                            std::optional<std::int64_t> seq_len,
                                            bool is_language_model) {
  if (!is_language_model) return {deepspeed_settings(layout)};
  return {torchtitan_settings(layout, seq_len), megatron_settings(layout, seq_len),
          deepspeed_settings(layout)};
}

}  // namespace wavecast
