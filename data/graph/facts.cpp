#include "graph/facts.h"

#include <array>
#include <utility>

namespace wavecast {
namespace {

constexpr std::array kCountFacts{std::pair("batch", &Facts::batch),
                                 std::pair("tokens_per_step", &Facts::tokens_per_step),
                                 std::pair("batch_was", &Facts::batch_was),
                                 std::pair("peak_bytes_was", &Facts::peak_bytes_was),
                                 std::pair("wanted_accumulation", &Facts::accumulation),
                                 std::pair("model_layers", &Facts::model_layers),
                                 std::pair("seq_len", &Facts::seq_len)};
constexpr std::array kTextFacts{std::pair("precision", &Facts::precision),
                                std::pair("wanted_attention", &Facts::attention),
                                std::pair("wanted_checkpointing", &Facts::checkpointing),
                                std::pair("optimizer", &Facts::optimizer),
                                std::pair("split", &Facts::split),
                                std::pair("recipe", &Facts::recipe),
                                std::pair("wanted_compile", &Facts::compile),
                                std::pair("fused_by_compile", &Facts::fused),
                                std::pair("precision_was", &Facts::precision_was)};

}  // namespace

Facts facts_of(const Workload& workload) {
  Facts facts;
  for (const auto& [key, field] : kCountFacts) facts.*field = stated_count(workload, key);
  for (const auto& [key, field] : kTextFacts) {
    const auto entry = workload.provenance.find(key);
    if (entry != workload.provenance.end()) facts.*field = entry->second;
  }
  return facts;
}

void state_facts(const Facts& facts, Workload& workload) {
  for (const auto& [key, field] : kCountFacts) {
    if (const auto& count = facts.*field) workload.provenance[key] = std::to_string(*count);
  }
  for (const auto& [key, field] : kTextFacts) {
    if (const auto& text = facts.*field) workload.provenance[key] = *text;
  }
}

}  // namespace wavecast
