#include "explain/timed_step.h"

#include "forecast/forecast.h"
#include "wavecast/interrupt.h"

namespace wavecast {

TimedStep::TimedStep(const Workload& step, std::span<const Device> devices,
                     const PredictOptions& options, bool every_launch)
    : devices_(devices),
      graph_(step),
      layout_(graph_, options.parallelism, options.host, every_launch),
      timer_(timer_for(layout_, devices, options)) {
  for (std::size_t d = 0; d < devices.size(); ++d) {
    check_interrupt();
    Run& run = runs_.emplace_back(Run{.times = timer_.on(d)});
    run.simulation = layout_.time(devices[d], timer_.routes(), run.times, false, run.prediction);
  }
}

}  // namespace wavecast
