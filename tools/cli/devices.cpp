#include "report/devices.h"

#include "cli/command.h"
#include "cli/shared/input.h"

namespace wavecast::cli {
namespace {

struct DevicesArguments {
  std::string gpu = "all";
  report::Format format = report::Format::kTable;
};

Status run_devices(const DevicesArguments& arguments) {
  const Catalog catalog = Catalog::with_user_devices();
  print(report::render(named_devices({&arguments.gpu, 1}, catalog), arguments.format));
  return Status::kDone;
}

}  // namespace

void add_devices(CLI::App& app) {
  auto [parser, arguments] =
      add_command(app, "devices", "List the GPUs, or show one GPU's figures", run_devices);
  parser.add_option("GPU", arguments.gpu, "An id, or the name that nvidia-smi prints");
  add_format_option(parser, arguments.format);
  add_examples(parser, {"devices", "devices h100-sxm", "devices 'NVIDIA L40S' --format json"});
}

}  // namespace wavecast::cli
