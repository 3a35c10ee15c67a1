// Optimizers' kernels. Most are over lists of tensors, which an Op holds one list after another.
#include <algorithm>
#include <cmath>

#include "cost/ops/call.h"

namespace wavecast {
namespace {

struct Lists {
  double count = 1;
  double tensors = 0;  // In one list, as are the elements.
  double elements = 0;
};

// The lists of one op have the same shapes, so they show as a repetition. `lists=N` settles it
// where a single list repeats itself. Step counters and scales, of one element each, are no list's.
Lists find_lists(const Call& call, std::initializer_list<std::size_t> possible) {
  std::vector<double> sizes;
  for (const TensorSpec& input : call.op().inputs) {
    if (element_count(input.shape) > 1) sizes.push_back(element_count(input.shape));
  }
  const auto repeats = [&](std::size_t count) {
    const auto length = static_cast<std::ptrdiff_t>(sizes.size() / count);
    return sizes.size() % count == 0 &&
           std::equal(sizes.begin() + length, sizes.end(), sizes.begin());
  };
  const auto* const found = std::ranges::find_if(possible, repeats);
  Lists lists{.count =
                  call.number("lists", found == possible.end() ? 1 : static_cast<double>(*found))};
  if (lists.count < 1) reject("lists is at least 1");
  lists.tensors = static_cast<double>(sizes.size()) / lists.count;
  for (const double size : sizes) lists.elements += size / lists.count;
  return lists;
}

// One launch of multi_tensor_apply takes at most 320 chunks of 65,536 elements, and some 50
// tensors.
Parts apply(const Call& call, const Lists& lists, double passes) {
  const double launches = std::floor(lists.tensors / 50 + lists.elements / (320 * 65536.0)) + 1;
  return {MemoryKernel{KernelClass::kMultiTensor, passes * lists.elements * call.item_bytes(),
                       3 * passes * lists.elements, launches}};
}

// `count` lists, and `passes` over one list's bytes.
Parts over_lists(const Call& call) {
  const auto count = static_cast<std::size_t>(call.parameter("count"));
  return apply(call, find_lists(call, {count}), call.parameter("passes"));
}

// Reads one list or two, and writes one.
Parts any_foreach(const Call& call) {
  const Lists lists = find_lists(call, {2});
  return apply(call, lists, lists.count + 1);
}

// Reads the gradients, and reads and writes the parameters and each list of states.
Parts fused_optimizer(const Call& call) {
  const double states =
      call.parameter("states") + (call.flag("amsgrad") || call.flag("momentum") ? 1 : 0);
  return apply(call, find_lists(call, {static_cast<std::size_t>(states) + 2}), 3 + 2 * states);
}

// bitsandbytes' kernel for one parameter. A state of 8 bits is looked up in a table of 256 values,
// and put back by a binary search of that table.
Parts tensor_update(const Call& call) {
  constexpr double kUpdateInstructions = 30;
  constexpr double kSearchInstructions = 60;
  const double states = call.number("states", 2);
  if (states < 0) reject("states is at least 0");
  const double state_bytes = call.parameter("state_bytes");
  const double elements = call.elements(0);
  const double searches = state_bytes == 1 ? states : 0;
  return {MemoryKernel{KernelClass::kElementwise,
                       elements * (3 * call.item_bytes() + 2 * states * state_bytes),
                       elements * (kUpdateInstructions + searches * kSearchInstructions)}};
}

}  // namespace

void add_optimizers(CostRules& rules) {
  rules.insert({{"lists", over_lists},
                {"foreach", any_foreach},
                {"fused_optimizer", fused_optimizer},
                {"tensor_update", tensor_update}});
}

}  // namespace wavecast
