#include "core/ops/window_taps.h"

namespace ingot {

Vals window_taps(Val x, int64_t first_axis, const std::vector<WindowAxis>& window, Operand fill) {
  Ints kernel;
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  for (size_t i = 0; i < window.size(); ++i) {
    kernel.push_back(window[i].kernel);
    before.at(first_axis + i) = window[i].before;
    after.at(first_axis + i) = window[i].after;
  }
  require_few_taps(kernel);
  Vals taps{pad(x, before, after, fill)};
  int64_t axis = first_axis;
  for (const WindowAxis& each : window) {
    const Dim size = each.output_size(x.dim(axis));
    Vals finer;
    for (const Val& tap : taps) {
      for (int64_t k = 0; k < each.kernel; ++k) finer.push_back(slice(tap, axis, k * each.dilation, size, each.stride));
    }
    taps = std::move(finer);
    ++axis;
  }
  return taps;
}

}  // namespace ingot
