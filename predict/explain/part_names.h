// The parts that a step's time is charged to, and what each is called.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "explain/holdups.h"
#include "graph/graph.h"
#include "simulate/program.h"
#include "wavecast/explanation.h"

namespace wavecast {

/// Each call returns an index into `parts`, and adds the part if it is new.
class PartNames {
 public:
  PartNames(const Graph& graph, std::vector<StepPart>& parts);

  std::size_t named(Cause cause, const std::string& name, const std::string& detail = "");
  std::size_t of(const Program::Task& task);
  std::size_t of(const Wait& wait);

 private:
  const Graph& graph_;
  std::vector<StepPart>& parts_;
  std::map<std::tuple<Cause, std::string, std::string>, std::size_t> known_;
  std::vector<std::optional<std::size_t>> family_;  // By op.
};

}  // namespace wavecast
