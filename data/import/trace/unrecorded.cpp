#include "import/trace/unrecorded.h"

#include <algorithm>
#include <set>
#include <utility>

#include "import/trace/aten.h"

namespace wavecast::trace {
namespace {

using Signature = std::pair<StringId, std::uint32_t>;  // An op's name and its arguments.

/// Those of `signatures` that launch something elsewhere in the trace.
std::set<Signature> seen_launching(const Events& events, const std::set<Signature>& signatures,
                                   std::span<const Tick> ticks) {
  std::set<Signature> seen;
  if (signatures.empty()) return seen;
  for (const Span& span : events.spans) {
    const Signature signature(span.name, span.arguments);
    if (signatures.contains(signature) && !ticks_in(ticks, window_of(span)).empty()) {
      seen.insert(signature);
    }
  }
  return seen;
}

}  // namespace

std::vector<Nanos> unrecorded_ops(const Events& events, std::span<const SpanRole> roles,
                                  std::span<const Tick> ticks) {
  if (ticks.empty() || events.calls.empty()) return {};
  const Nanos first = std::min(ticks.front().at, events.calls.front().start);
  Nanos last = ticks.back().at;  // A launch that lacks its kernel is counted elsewhere.
  for (const ApiCall& call : events.calls) {
    if (launches_kernels(events.role_of(call))) last = std::max(last, call.start);
  }
  const std::vector<bool> works = aten_names(events, does_work);
  const std::vector<bool> library = aten_names(events, is_library_op);

  std::vector<const Span*> ops;
  std::vector<Window> training;
  std::set<Signature> signatures;
  for (const Span& span : events.spans) {
    const bool is_late = span.start > last;
    // Without shapes, an early op cannot be told from one that prepares the batch.
    if (!is_late && (end_of(span) >= first || span.arguments == 0)) continue;
    const SpanRole role = roles[span.name];
    if (is_late && (role == SpanRole::kAutogradNode || role == SpanRole::kOptimizerStep)) {
      training.push_back(window_of(span));
    }
    if (works[span.name]) ops.push_back(&span);
    if (library[span.name]) signatures.emplace(span.name, span.arguments);
  }
  training = merged(std::move(training));
  signatures = seen_launching(events, signatures, ticks);

  std::vector<Window> missing;
  for (const Span* op : ops) {
    if (signatures.contains({op->name, op->arguments}) || any_holds(training, op->start)) {
      missing.push_back(window_of(*op));
    }
  }
  std::vector<Nanos> starts;
  for (const Window op : merged(std::move(missing))) starts.push_back(op.start);
  return starts;
}

}  // namespace wavecast::trace
