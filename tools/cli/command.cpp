#include "cli/command.h"
#include <fmt/format.h>
#include "wavecast/error.h"
#include "wavecast/spellings.h"

namespace wavecast::cli {
namespace {

void add_recipe_options(CLI::App& parser, Recipe& recipe) {
  parser.add_option("--seq-len", recipe.seq_len, "Tokens in a sequence (default: 2048)")
      ->transform(whole_number())
      ->type_name("N");
  add_choice(parser, "--optimizer", recipe.optimizer,
             {{"sgd", Optimizer::kSgd},
              {"adam", Optimizer::kAdam},
              {"adamw", Optimizer::kAdamW},
              {"fused-adamw", Optimizer::kFusedAdamW},
              {"adamw-8bit", Optimizer::kAdamW8Bit}},
             "What updates the weights (default: adamw)");
  parser.add_option("--lora", recipe.lora, "Train adapters of this rank, and freeze the rest")
      ->transform(whole_number())
      ->type_name("RANK");
  parser
      .add_option("--lora-targets", recipe.lora_targets,
                  "The modules that get adapters (default: attention's four)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->option_text("NAME[,NAME...]|all-linear");
  parser.add_option("--lora-dropout", recipe.lora_dropout, "Of the adapters' input (default: 0)")
      ->type_name("P");
  add_choice(parser, "--quantize", recipe.quantize, {{"nf4", Quantization::kNf4}},
             "Keep the frozen weights in 4 bits, as QLoRA does");
  parser.add_flag("--fused", recipe.fused, "Hand-fused norms, rotary, gated activation and loss");
  parser.add_flag("--fused-loss", recipe.fused_loss,
                  "A loss that works in place, as flash-attn's does");
  for (const char* name : {"--seq-len", "--optimizer", "--lora", "--lora-targets", "--lora-dropout",
                           "--quantize", "--fused", "--fused-loss"}) {
    parser.get_option(name)->group("For a config.json or a model's name");
  }
}

}  // namespace

CLI::Validator whole_number() {
  const auto read = [](std::string& text) -> std::string {
    try {
      text = std::to_string(parse_whole_number(text, "the value"));
    } catch (const InputError& error) {
      const std::string_view message = error.what();
      return std::string(message.substr(0, message.size() - 1));  // Its caller adds the full stop.
    }
    return "";
  };
  return {read, ""};
}

void add_format_option(CLI::App& parser, report::Format& format) {
  using report::Format;
  add_choice(parser, "--format", format,
             {{"table", Format::kTable}, {"json", Format::kJson}, {"csv", Format::kCsv}},
             "How to print the result (default: table)");
}

void add_report_format_option(CLI::App& parser, report::Format& format) {
  using report::Format;
  add_choice(parser, "--format", format,
             {{"table", Format::kTable},
              {"json", Format::kJson},
              {"csv", Format::kCsv},
              {"html", Format::kHtml}},
             "How to print the result (default: table)");
}

void add_from_option(CLI::App& parser, std::optional<std::string>& from) {
  parser.add_option("--from", from, "The GPU that the input's times were measured on")
      ->type_name("GPU");
}

void add_to_option(CLI::App& parser, std::vector<std::string>& to) {
  parser.add_option("--to", to, "GPUs to predict (default: the origin and commonly rented ones)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("GPU")
      ->option_text("GPU[,GPU...]|all");
}

void add_parallelism_options(CLI::App& parser, Parallelism& parallelism) {
  using enum Strategy;
  std::vector<std::pair<std::string, Strategy>> strategies;
  for (const Strategy strategy : {kDdp, kZero1, kZero2, kFsdp, kHsdp}) {
    strategies.emplace_back(to_string(strategy), strategy);
  }
  add_choice(parser, "--strategy", parallelism.strategy, strategies,
             "How several GPUs share the work (default: ddp)");
  const auto add_degree = [&](const char* name, int& degree, const char* help) {
    parser.add_option(name, degree, help)->transform(whole_number())->type_name("N");
  };
  add_degree("--tp", parallelism.tp, "Tensor parallelism: GPUs that share each layer");
  add_degree("--pp", parallelism.pp, "Pipeline parallelism: stages of layers");
  add_degree("--cp", parallelism.cp, "Context parallelism: GPUs that share each sequence");
  add_degree("--ep", parallelism.ep, "Expert parallelism: GPUs that share the experts");
  add_degree("--virtual-stages", parallelism.virtual_stages, "Interleaved chunks in each stage");
  parser.add_flag_callback(
      "--no-sequence-parallel", [&parallelism] { parallelism.sequence_parallel = false; },
      "Keep norms and residuals whole under --tp");
  parallelism.usual_node = parallelism.usual_network = true;
  parser
      .add_option("--gpus-per-node", parallelism.gpus_per_node,
                  "GPUs in a machine (default: as is usual for the GPU)")
      ->each([&parallelism](const std::string&) { parallelism.usual_node = false; })
      ->transform(whole_number())
      ->type_name("N");
  parser
      .add_option("--bus-bandwidth", parallelism.bus_gb_per_s,
                  "Within a node: the busbw of nccl-tests' all-reduce (default: modelled)")
      ->type_name("GB/S");
  parser
      .add_option("--network-bandwidth", parallelism.network_gb_per_s,
                  "Of one node, in one direction (default: as is usual for the GPU)")
      ->each([&parallelism](const std::string&) { parallelism.usual_network = false; })
      ->type_name("GB/S");
}

void add_gpus_options(CLI::App& parser, std::optional<int>& gpus, Parallelism& parallelism) {
  parser.add_option("--gpus", gpus, "GPUs in all; each replica has the input's batch")
      ->transform(whole_number())
      ->type_name("N");
  add_parallelism_options(parser, parallelism);
  for (const char* name :
       {"--strategy", "--gpus-per-node", "--bus-bandwidth", "--network-bandwidth", "--tp", "--pp",
        "--cp", "--ep", "--virtual-stages", "--no-sequence-parallel"}) {
    parser.get_option(name)->needs("--gpus");
  }
}

void add_what_if_options(CLI::App& parser, WhatIf& what_if) {
  parser.add_option("--batch", what_if.batch, "What if each GPU's batch were of this size")
      ->transform(whole_number())
      ->type_name("N");
  const auto set_precision = [&what_if](const std::string& text) {
    what_if.precision_mode = parse_precision(text, "--precision");
  };
  parser
      .add_option_function<std::string>(
          "--precision", set_precision,
          "What if the step ran in this precision; fp16 and bf16 are autocast")
      ->option_text("fp32|fp16|bf16|pure-bf16|mixed-bf16|fp8");
  // As a flag it takes a value only after "=", and so leaves the next argument alone.
  parser.add_flag("--checkpointing")
      ->description("What if backward recomputed each layer, or all but its products and attention")
      ->option_text("[=full|selective|none]")
      ->transform(CLI::IsMember({"full", "selective", "none"}, CLI::ignore_case))
      ->transform([](const std::string& word) { return word == "true" ? "full" : word; })
      ->each([&what_if](const std::string& word) {
        for (const auto mode :
             {Checkpointing::kNone, Checkpointing::kFull, Checkpointing::kSelective}) {
          if (word == to_string(mode)) what_if.checkpointing = mode;
        }
      });
  parser.add_flag("--compile")
      ->description("What if the model ran under torch.compile; the second mode has CUDA graphs")
      ->option_text("[=default|reduce-overhead]")
      ->transform(CLI::IsMember({"default", "reduce-overhead"}, CLI::ignore_case))
      ->transform([](const std::string& word) { return word == "true" ? "default" : word; })
      ->each([&what_if](const std::string& word) {
        what_if.compile = word == "default" ? CompileMode::kDefault : CompileMode::kReduceOverhead;
      });
  parser.add_option("--accumulation", what_if.accumulation, "What if each update took N passes")
      ->transform(whole_number())
      ->type_name("N");
  add_recipe_options(parser, what_if.recipe);
}

void add_models_option(CLI::App& parser, std::optional<std::string>& models) {
  parser.add_option("--models", models, "A model file to use instead of the built-in one")
      ->type_name("FILE");
}

void add_db_option(CLI::App& parser, std::optional<std::string>& db) {
  parser.add_option("--db", db, "The store (default: $WAVECAST_DB, else in the XDG data folder)")
      ->type_name("FILE");
}

void add_model_choices(CLI::App& parser, Request& request) {
  add_choice(parser, "--tf32", request.tf32,
             {{"default", Tf32::kDefault}, {"on", Tf32::kOn}, {"off", Tf32::kOff}},
             "Whether float32 products, convolutions and RNNs use TF32");
  add_choice(parser, "--attention", request.what_if.attention,
             {{"flash", AttentionBackend::kFlash},
              {"cudnn", AttentionBackend::kCudnn},
              {"efficient", AttentionBackend::kEfficient},
              {"math", AttentionBackend::kMath}},
             "Attention's backend on every GPU that has it (default: PyTorch's choice)");
  parser
      .add_option_function<std::string>(
          "--host", [&request](const std::string& text) { request.host = parse_host(text); },
          "What an op costs the CPU (default: as traced, or typical)")
      ->type_name("fast|typical|slow|MICROSECONDS");
  add_models_option(parser, request.models);
  parser.add_flag_callback(
      "--no-calibration", [&request] { request.calibration = false; },
      "Ignore the store's calibrations");
  add_db_option(parser, request.db);
}

std::vector<std::string> option_names(const CLI::App& parser) {
  std::vector<std::string> names;
  for (const CLI::Option* option : parser.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  return names;
}

void add_examples(CLI::App& parser, const std::vector<std::string>& examples) {
  std::string footer = "Examples:";
  for (const std::string& example : examples) footer += "\n  wavecast " + example;
  parser.footer(footer);
}

}  // namespace wavecast::cli
