#include "explain/breakdown.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "explain/holdups.h"
#include "explain/part_names.h"
#include "explain/pieces.h"
#include "graph/recording.h"
#include "judgements.h"

namespace wavecast {
namespace {

/// Of the step: a shorter time is too little to be listed or drawn.
constexpr double kLeastListedShare = 1e-9;
constexpr double kLeastDrawnShare = 2e-4;

class Breakdown {
 public:
  Breakdown(const TimedStep& step, Explanation& result)
      : graph_(step.layout().graph()),
        simulation_(step.run().simulation),
        program_(*simulation_.program),
        trail_(follow(simulation_)),
        waits_(waits_of(graph_, program_)),
        loading_ms_(loading_ms_of(graph_, program_)),
        result_(result),
        names_(graph_, result.parts),
        launches_(names_.named(Cause::kLaunches, "Python and launch calls")),
        gaps_(names_.named(Cause::kGaps, "between queued kernels")) {
    for (const Wait& wait : waits_) wait_parts_[wait.call] = names_.of(wait);
  }

  void run() && {
    if (!(trail_.step_ms > 0) || trail_.schedule.empty()) return result_.parts.clear();
    const double first_ms = std::ranges::min(trail_.schedule, {}, &Scheduled::start_ms).start_ms;
    const double last_ms = std::ranges::max(trail_.schedule, {}, &Scheduled::end_ms).end_ms;
    period_ = {std::min(first_ms, last_ms - trail_.step_ms), trail_.step_ms};

    const std::map<std::int64_t, Pieces> streams = work_by_stream();
    const Pieces critical = critical_path();
    const double waits_ms = cost_of_waits();
    const Pieces path = charge_waits(critical, waits_ms);
    const Pieces busy = gpu_work(streams);
    const Pieces step = charge_waits(exposed(critical, busy), waits_ms);
    for (const Piece& piece : path) result_.parts[piece.part].critical_ms += piece.ms();
    for (const Piece& piece : step) result_.parts[piece.part].time_ms += piece.ms();

    draw("step", step);
    draw("critical path", path);
    draw("host", host_work());
    for (const auto& [id, work] : streams) draw(fmt::format("stream {}", id), overlay(work));
    add_up_activity(busy);
    rank_parts();
  }

 private:
  std::map<std::int64_t, Pieces> work_by_stream() {
    std::map<std::int64_t, Pieces> streams;
    std::vector<std::size_t> first_task(graph_.size());
    for (std::size_t task = program_.tasks.size(); task-- > 0;) {
      first_task[program_.tasks[task].op] = task;
    }
    for (const Scheduled& run : trail_.schedule) {
      const Program::Task& task = program_.tasks[first_task[run.op] + run.kernel.value_or(0)];
      period_.wrap({run.start_ms, run.end_ms, names_.of(task)}, streams[run.stream]);
    }
    return streams;
  }

  /// The loader's time comes first, and then the rest of the host's work for the call.
  void cut_host_work(const Link& link, std::optional<std::size_t> wait, Pieces& pieces) {
    const double loaded_ms =
        std::min(link.start_ms + simulation_.host_factor * loading_ms_[link.call], link.end_ms);
    if (loaded_ms > link.start_ms) {
      const char* name =
          recording_of(graph_.step()).loader_ms > 0 ? "DataLoader" : "a pause before the batch";
      pieces.push_back({link.start_ms, loaded_ms, names_.named(Cause::kLoading, name)});
    }
    const bool pauses = program_.host_was_measured && link.end_ms - loaded_ms > judged::kLoadingMs;
    pieces.push_back({loaded_ms, link.end_ms, pauses ? pause_before(link.call) : launches_, wait});
  }

  std::size_t pause_before(std::size_t call) {
    const auto calls = std::span(program_.calls).subspan(call);
    const auto next = std::ranges::find(calls, HostEvent::Kind::kLaunch, &Program::Call::kind);
    return names_.named(Cause::kHost, "a long pause",
                        next == calls.end()
                            ? "at the step's end"
                            : "before '" + graph_.op(program_.tasks[next->task].op).name + "'");
  }

  /// A copy's or a collective's gap is its own setting up.
  void cut_task(const Link& link, Pieces& pieces) {
    const Program::Call& call = program_.calls[link.call];
    const Program::Task& task = program_.tasks[call.task];
    const double start_ms =
        std::max(link.start_ms, link.end_ms - simulation_.durations[call.task].time_ms);
    const std::size_t part = names_.of(task);
    std::size_t gap = gaps_;
    if (call.gap_ms > judged::kLongestGapMs) {
      gap = names_.named(Cause::kGaps, task.kind == KernelKind::kHostCopy
                                           ? "before copies"
                                           : "work that the trace does not show");
    }
    pieces.push_back({link.start_ms, start_ms, gap});
    pieces.push_back({start_ms, link.end_ms, part});
  }

  /// One period from the middle of the longest chain.
  Pieces critical_path() {
    const double to_ms = trail_.critical.back().end_ms - trail_.step_ms;
    const double from_ms = to_ms - trail_.step_ms;
    Pieces cut;
    std::optional<std::size_t> wait;
    for (const Link& link : trail_.critical) {
      if (link.kind == Link::Kind::kWait) wait = wait_parts_.at(link.call);
      if (link.kind == Link::Kind::kTask) wait.reset();
      if (link.end_ms <= std::max(from_ms, link.start_ms) || link.start_ms >= to_ms) continue;
      if (link.kind == Link::Kind::kHost) cut_host_work(link, wait, cut);
      if (link.kind == Link::Kind::kTask) cut_task(link, cut);
      if (link.kind == Link::Kind::kLatency) {
        cut.push_back({link.start_ms, link.end_ms, launches_, wait});
      }
    }
    Pieces path;
    for (Piece piece : cut) {
      piece.start_ms = std::max(piece.start_ms, from_ms);
      piece.end_ms = std::min(piece.end_ms, to_ms);
      period_.wrap(piece, path);
    }
    path.push_back({0, period_.length_ms, gaps_});  // What rounding leaves.
    return overlay(path);
  }

  Pieces host_work() {
    Pieces cut;
    for (const Link& link : trail_.host) cut_host_work(link, std::nullopt, cut);
    Pieces work;
    for (const Piece& piece : cut) period_.wrap(piece, work);
    return overlay(work);
  }

  /// Computation hides communication, and both hide copies.
  [[nodiscard]] Pieces gpu_work(const std::map<std::int64_t, Pieces>& streams) const {
    Pieces all;
    for (const auto& [id, work] : streams) all.insert(all.end(), work.begin(), work.end());
    std::ranges::stable_sort(all, {}, [&](const Piece& piece) { return cause_of(piece); });
    return overlay(all);
  }

  /// The critical path, with the GPU's work over all of it but the host's pauses. Launches that
  /// just keep a GPU busy are critical, and yet little would be gained without them.
  [[nodiscard]] Pieces exposed(const Pieces& critical, const Pieces& busy) const {
    Pieces all;
    std::ranges::copy_if(critical, std::back_inserter(all), [&](const Piece& piece) {
      return cause_of(piece) == Cause::kLoading || cause_of(piece) == Cause::kHost;
    });
    all.insert(all.end(), busy.begin(), busy.end());
    for (Piece piece : critical) {
      // Where steps alternate, the path's kernels need not be where the last step's are.
      if (cause_of(piece) <= Cause::kCopies) piece.part = gaps_;
      all.push_back(piece);
    }
    return overlay(all);
  }

  /// By how much the step is shorter if the host never waits.
  [[nodiscard]] double cost_of_waits() const {
    if (waits_.empty()) return 0;
    Program unhindered = program_;
    for (const Wait& wait : waits_) {
      // A stream that waits for its own earlier work is held up by nothing.
      const auto launch =
          std::ranges::find(program_.calls, HostEvent::Kind::kLaunch, &Program::Call::kind);
      unhindered.calls[wait.call] = {.kind = HostEvent::Kind::kStreamWait,
                                     .stream = launch->stream,
                                     .task = launch->task,
                                     .host_ms = program_.calls[wait.call].host_ms};
    }
    const Replay free =
        simulate(unhindered, simulation_.durations, nullptr, simulation_.host_factor);
    return std::max(trail_.step_ms - free.step_ms, 0.0);
  }

  [[nodiscard]] Cause cause_of(const Piece& piece) const { return result_.parts[piece.part].cause; }

  void draw(std::string name, const Pieces& pieces) {
    Lane lane{.name = std::move(name)};
    const double least_ms = kLeastDrawnShare * period_.length_ms;
    std::size_t latest = 0;
    for (const Piece& piece : pieces) {
      const StepPart& part = result_.parts[piece.part];
      if (piece.part == gaps_ && piece.ms() < least_ms) continue;
      if (!lane.spans.empty() && piece.part == latest &&
          piece.start_ms - lane.spans.back().end_ms < least_ms) {
        lane.spans.back().end_ms = piece.end_ms;
      } else {
        lane.spans.push_back({part.cause, part.name, piece.start_ms, piece.end_ms});
      }
      latest = piece.part;
    }
    if (!lane.spans.empty()) result_.timeline.push_back(std::move(lane));
  }

  void add_up_activity(const Pieces& busy) {
    GpuActivity& gpu = result_.gpu;
    for (const Piece& piece : busy) {
      if (cause_of(piece) == Cause::kKernels) gpu.compute_ms += piece.ms();
      if (cause_of(piece) == Cause::kCommunication) gpu.communication_ms += piece.ms();
      if (cause_of(piece) == Cause::kCopies) gpu.copies_ms += piece.ms();
    }
    gpu.idle_ms =
        std::max(period_.length_ms - gpu.compute_ms - gpu.communication_ms - gpu.copies_ms, 0.0);
  }

  /// A wait is listed even if it costs nothing.
  void rank_parts() {
    std::erase_if(result_.parts, [&](const StepPart& part) {
      return part.cause != Cause::kWait &&
             part.time_ms + part.critical_ms < kLeastListedShare * period_.length_ms;
    });
    std::ranges::stable_sort(result_.parts, std::greater{}, &StepPart::time_ms);
  }

  const Graph& graph_;
  const Simulation& simulation_;
  const Program& program_;
  Trail trail_;
  std::vector<Wait> waits_;
  std::vector<double> loading_ms_;
  Explanation& result_;
  PartNames names_;
  std::size_t launches_;
  std::size_t gaps_;
  std::map<std::size_t, std::size_t> wait_parts_;  // By call.
  Period period_;
};

}  // namespace

void break_down(const TimedStep& step, Explanation& explanation) {
  Breakdown(step, explanation).run();
}

}  // namespace wavecast
