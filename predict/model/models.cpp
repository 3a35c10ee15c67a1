#include "wavecast/models.h"

#include <fmt/format.h>

#include <fstream>
#include <numeric>
#include <span>

#include "caveats.h"
#include "fit/calibration.h"
#include "model/weights.h"
#include "wavecast/embedded.h"
#include "wavecast/error.h"
#include "wavecast/files.h"

namespace wavecast {

std::span<const EmbeddedFile> model_files();

Models::Models(Weights weights) : weights_(std::make_shared<const Weights>(std::move(weights))) {}

const Models& Models::builtin() {
  static const Models models(parse_weights(model_files().front().bytes, "the built-in models"));
  return models;
}

Models Models::load(const std::filesystem::path& path) {
  constexpr std::uintmax_t kMostMiB = 64;
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (!error && size > kMostMiB << 20) {
    throw InputError(fmt::format(
        "{}: larger than the limit of {} MiB. Give the file that `wavecast train` wrote.",
        path.string(), kMostMiB));
  }
  std::string bytes(error ? 0 : size, '\0');
  std::ifstream file(path, std::ios::binary);
  if (error || !file.read(bytes.data(), std::ssize(bytes))) {
    throw InputError(fmt::format("{}: cannot be read. Give the file that `wavecast train` wrote.",
                                 path.string()));
  }
  return Models(parse_weights(bytes, path.string()));
}

void Models::save(const std::filesystem::path& path) const {
  write_whole(path, serialize(*weights_));
}

Models Models::calibrated(const Device& device, std::span<const Workload> measurements) const {
  Corpus corpus;
  const std::vector<Sample> samples = add_informative_samples(measurements, device, corpus);
  if (samples.empty()) {
    throw InputError(
        fmt::format("no known op has shapes and a possible time on {} (of 50 µs or more, if timed "
                    "with events). "
                    "Profile with record_shapes=True, or time larger ops, in milliseconds.",
                    device.id));
  }
  const std::vector<double> modelled_ms = predict_samples(samples, corpus, *weights_);
  double measured_ms = 0;
  for (const Sample& sample : samples) measured_ms += sample.time_ms;
  if (const auto doubt = implausible_times(
          measured_ms, std::reduce(modelled_ms.begin(), modelled_ms.end()), device)) {
    throw InputError(*doubt);
  }
  Weights weights = *weights_;
  calibrate(weights, samples, corpus);
  return Models(std::move(weights));
}

}  // namespace wavecast
