// Figures that `./run models` fits, and that are built in as a table of one row.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "wavecast/csv.h"
#include "wavecast/embedded.h"

namespace wavecast {

/// A function that gives the figure under a heading of the only file in `files`.
inline auto fitted_figures(std::span<const EmbeddedFile> files) {
  return [file = files.front()](std::string_view heading) {
    CsvReader csv(file.bytes, std::string(file.name), std::array{heading});
    csv.next();
    return csv.number(csv.column(heading)).value();
  };
}

}  // namespace wavecast
