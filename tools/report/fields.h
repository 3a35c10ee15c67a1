// A result's rows in each format, by looping over the fields of wavecast/fields.h.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "report/table.h"
#include "wavecast/fields.h"

namespace wavecast::report {

using Fields = std::vector<const ResultField*>;

/// The fields of `result`: first those in `leading`, which has spaces between their names, and then
/// the others. So a new field comes last, and the columns that scripts count on stay in place.
Fields ordered_fields(ResultKind result, std::string_view leading);

/// For CSV: a column for each field, under its name.
Table field_table(const Fields& fields, std::span<const ResultRow> rows);

/// By a field's name, how a table writes it for people where that is not the bare value.
using Wordings = std::map<std::string_view, std::function<Cell(const ResultRow&)>>;

/// For a terminal: a column for each field that has a heading in `which`. Those without decimals of
/// their own get `decimals`.
Table text_table(TextTable which, const Fields& fields, std::span<const ResultRow> rows,
                 std::optional<int> decimals = std::nullopt, const Wordings& wordings = {});

/// The wording of `mfu`, which people read as a percentage.
Cell mfu_cell(const ResultRow& row);

}  // namespace wavecast::report
