// The native half of the Python package. A new call is a function that returns a Report, its line
// in a `bind_` function, and its line in wavecast/_native.pyi.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "bindings/native_call.h"
#include "report/compare.h"
#include "report/devices.h"
#include "report/explain.h"
#include "report/forecast.h"
#include "report/plan.h"
#include "report/spelling.h"
#include "report/table.h"

namespace wavecast::python {

namespace nb = nanobind;

/// Lets Python's other threads run during a call, which must then touch no Python object.
using WithoutGil = nb::call_guard<NativeCall>;

/// A result, written on demand as the command line prints it.
struct Report {
  std::function<std::string(report::Format, report::Spelling)> render;
};

/// For any result that `report::render` takes. Only some mention options.
template <typename Result>
Report report_of(Result result) {
  return {[result = std::move(result)](report::Format format, report::Spelling spelling) {
    if constexpr (requires { report::render(result, format, spelling); }) {
      return report::render(result, format, spelling);
    } else {
      return report::render(result, format);
    }
  }};
}

/// A library's message, safe to print and with options as keywords.
std::string for_python(std::string_view message);

/// Users' text need not be UTF-8.
nb::str to_python(std::string_view text);

using OptionalPath = std::optional<std::filesystem::path>;

/// As the command line's options hold a path.
inline std::optional<std::string> as_option(const OptionalPath& path) {
  return path ? std::optional(path->string()) : std::nullopt;
}

void bind_forks(nb::module_& module);
void bind_workloads(nb::module_& module);
void bind_predictions(nb::module_& module);
void bind_plans(nb::module_& module);
void bind_store(nb::module_& module);

}  // namespace wavecast::python
