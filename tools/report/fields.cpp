#include "report/fields.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string>
#include <type_traits>
#include <variant>

#include "report/json.h"

namespace wavecast::report {
namespace {

Cell cell_of(const FieldValue& value) {
  const auto convert = []<typename T>(const T& held) -> Cell {
    if constexpr (std::is_same_v<T, bool>) {
      return fmt::to_string(held);
    } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      return fmt::to_string(fmt::join(held, " "));
    } else {
      return held;
    }
  };
  return std::visit(convert, value);
}

Json json_of(const FieldValue& value) {
  const auto convert = []<typename T>(const T& held) -> Json {
    if constexpr (std::is_same_v<T, std::monostate>) {
      return nullptr;
    } else {
      return held;
    }
  };
  return std::visit(convert, value);
}

}  // namespace

Fields ordered_fields(ResultKind result, std::string_view leading) {
  const std::string names = fmt::format(" {} ", leading);
  Fields fields = fields_of(result);
  std::ranges::stable_sort(fields, {}, [&](const ResultField* field) {
    return names.find(fmt::format(" {} ", field->name));
  });
  return fields;
}

Json field_json(const Fields& fields, const ResultRow& row) {
  Json object = Json::object();
  for (const ResultField* field : fields) {
    Json& holder = field->group.empty() ? object : object[std::string(field->group)];
    holder[std::string(field->name)] = json_of(field->get(row));
  }
  return object;
}

Table field_table(const Fields& fields, std::span<const ResultRow> rows) {
  Table table{.rows = std::vector<std::vector<Cell>>(rows.size())};
  for (const ResultField* field : fields) {
    if (!field->in_csv) continue;
    table.columns.push_back({std::string(field->name)});
    for (std::size_t i = 0; i < rows.size(); ++i)
      table.rows[i].push_back(cell_of(field->get(rows[i])));
  }
  return table;
}

Table text_table(TextTable which, const Fields& fields, std::span<const ResultRow> rows,
                 std::optional<int> decimals, const Wordings& wordings) {
  Table table{.rows = std::vector<std::vector<Cell>>(rows.size())};
  for (const ResultField* field : fields) {
    const auto heading = std::ranges::find(field->headings, which, &TextHeading::table);
    if (heading == field->headings.end()) continue;
    table.columns.push_back(
        {.name = std::string(heading->title),
         .unit = std::string(heading->subtitle.empty() ? field->unit : heading->subtitle),
         .decimals = heading->decimals ? heading->decimals : decimals});
    const auto wording = wordings.find(field->name);
    const bool is_worded = wording != wordings.end();
    table.columns.back().align_right = is_worded && !field->unit.empty();
    for (std::size_t i = 0; i < rows.size(); ++i) {
      table.rows[i].push_back(is_worded ? wording->second(rows[i]) : cell_of(field->get(rows[i])));
    }
  }
  return table;
}

Cell mfu_cell(const ResultRow& row) { return row.step.mfu ? Cell(100 * *row.step.mfu) : Cell(); }

}  // namespace wavecast::report
