#include "ops/op_info.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "wavecast/csv.h"
#include "wavecast/embedded.h"
#include "wavecast/text.h"
#include "word_lists.h"

namespace wavecast {

std::span<const EmbeddedFile> op_files();

namespace {

// The cells' spellings, each in the order of its enumeration. An empty cell is the first.
constexpr std::string_view kKindWords =
    "other product vector_product convolution attention recurrent norm softmax pointwise reduction "
    "scan pooling indexing loss copy creation lists view bookkeeping collective transfer";
constexpr std::string_view kOperandWords =
    "input factor addend weight bias table statistic state indices mask target";
constexpr std::string_view kBatchWords = "broadcast matrix stack first picked grouped";
constexpr std::string_view kAutocastWords = "none lower float32 float32_result widest";
constexpr std::string_view kNestWords = "plain copy whole by_backend through";
constexpr std::string_view kFusionWords = "none pointwise reduction row channel window lookup pick";

template <typename Enum>
Enum enumerator(const CsvReader& csv, std::string_view words, std::string_view word) {
  const std::optional<std::size_t> start = word.empty() ? 0 : position_in(words, word);
  if (!start) csv.refuse(std::string(word) + " is none of: " + std::string(words));
  return static_cast<Enum>(std::ranges::count(words.substr(0, *start), ' '));
}

/// From words such as "rank=2".
Args settings(std::span<const std::string_view> words) {
  Args args;
  for (const std::string_view word : words) {
    const std::size_t equals = word.find('=');
    args.emplace(word.substr(0, equals), word.substr(equals + 1));
  }
  return args;
}

CsvReader open_embedded(std::string_view file, std::string_view first_column) {
  const std::span<const EmbeddedFile> files = op_files();
  const auto found = std::ranges::find(files, file, &EmbeddedFile::name);
  return {found->bytes, std::string(file), std::array{first_column}};
}

std::vector<OpInfo> read_op_rows() {
  CsvReader csv = open_embedded("ops.csv", "op");
  const auto [name, kind, operands, batch, autocast, trace, cost, fuses] = std::array{
      csv.column("op"),       csv.column("kind"),  csv.column("operands"), csv.column("batch"),
      csv.column("autocast"), csv.column("trace"), csv.column("cost"),     csv.column("fuses")};
  std::vector<OpInfo> rows;
  while (csv.next()) {
    OpInfo op{.name = std::string(csv.text(name)),
              .row = rows.size(),
              .kind = enumerator<OpKind>(csv, kKindWords, csv.text(kind)),
              .batch = enumerator<BatchRule>(csv, kBatchWords, csv.text(batch)),
              .autocast = enumerator<Autocast>(csv, kAutocastWords, csv.text(autocast)),
              .nest = enumerator<Nest>(csv, kNestWords, csv.text(trace)),
              .fusion = enumerator<Fusion>(csv, kFusionWords, csv.text(fuses))};
    for (const std::string_view word : words_of(csv.text(operands), " *")) {
      op.operands.push_back(enumerator<Operand>(csv, kOperandWords, word));
    }
    if (csv.text(operands).ends_with('*')) op.further_operands = op.operands.back();
    if (const auto words = words_of(csv.text(cost), " "); !words.empty()) {
      op.cost_rule = words.front();
      op.cost_parameters = settings(std::span(words).subspan(1));
    }
    rows.push_back(std::move(op));
  }
  return rows;
}

std::vector<std::pair<std::string, OpAlias>> read_alias_rows() {
  CsvReader csv = open_embedded("aliases.csv", "name");
  const auto [name, op, implies, gradient] = std::array{
      csv.column("name"), csv.column("op"), csv.column("implies"), csv.column("gradient")};
  std::vector<std::pair<std::string, OpAlias>> rows;
  while (csv.next()) {
    OpAlias alias{std::string(csv.text(op)), settings(words_of(csv.text(implies), " "))};
    if (!csv.text(gradient).empty()) alias.forward_inputs.emplace();
    for (const std::string_view word : words_of(csv.text(gradient), " ")) {
      if (const auto place = parse_number<std::size_t>(word))
        alias.forward_inputs->push_back(*place);
    }
    rows.emplace_back(csv.text(name), std::move(alias));
  }
  return rows;
}

struct OpIndex {
  std::vector<OpInfo> ops = read_op_rows();
  std::vector<std::pair<std::string, OpAlias>> aliases = read_alias_rows();
  std::unordered_map<std::string_view, const OpInfo*> by_name;
  std::unordered_map<std::string_view, const OpAlias*> by_alias;
  std::vector<const OpInfo*> prefixes;

  OpIndex() {
    for (const OpInfo& op : ops) {
      by_name.emplace(op.name, &op);
      if (op.name.ends_with('*')) prefixes.push_back(&op);
    }
    for (const auto& [name, alias] : aliases) {
      by_alias.emplace(name, &alias);
      const auto op = by_name.find(alias.op);
      if (op != by_name.end() && !alias.forward_inputs) by_name.emplace(name, op->second);
    }
  }
};

const OpIndex& op_index() {
  static const OpIndex index;
  return index;
}

}  // namespace

std::span<const OpInfo> all_ops() { return op_index().ops; }

const OpInfo& op_info(std::string_view name) {
  const OpIndex& index = op_index();
  if (const auto found = index.by_name.find(name); found != index.by_name.end()) {
    return *found->second;
  }
  static const OpInfo unknown;
  const auto prefix = std::ranges::find_if(
      index.prefixes, [&](const OpInfo* op) { return listed(op->name, name); });
  return prefix == index.prefixes.end() ? unknown : **prefix;
}

const OpAlias* find_alias(std::string_view name) {
  const auto found = op_index().by_alias.find(name);
  return found == op_index().by_alias.end() ? nullptr : found->second;
}

Operand operand_of(const Op& op, std::size_t input) {
  const OpInfo& info = op_info(op.name);
  const Operand operand =
      input < info.operands.size() ? info.operands[input] : info.further_operands;
  // An RNN may be given its states, its weights or both. Only a state has three dimensions.
  const bool flat = input < op.inputs.size() && op.inputs[input].shape.size() < 3;
  return operand == Operand::kState && flat ? Operand::kWeight : operand;
}

bool is_weight(const Op& op, std::size_t input) {
  const Operand operand = operand_of(op, input);
  return operand == Operand::kWeight || operand == Operand::kBias || operand == Operand::kTable;
}

bool is_of_model(const Op& op, std::size_t input) {
  return is_weight(op, input) || operand_of(op, input) == Operand::kStatistic;
}

}  // namespace wavecast
