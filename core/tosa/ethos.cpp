// The parts of PRO-INT that Ethos-U55 lacks, according to `vela --supported-ops-report`.
#include <algorithm>

#include "core/ops/ops.h"
#include "core/tosa/rules.h"

namespace ingot::tosa {
namespace {

void needs(bool holds, std::string_view what) { require(holds, RuleClass::npu, "Ethos-U55 needs {}", what); }

void check_window(const Site& site) {
  const Fields& fields = site.node.fields;
  needs(std::ranges::max(fields.stride) <= kEthosU55Stride, "a stride of at most 3");
  if (is_convolution(site.node.op)) {
    const auto kernel = site.in(1).shape.begin() + (site.node.op == Op::depthwise_conv2d ? 0 : 1);
    needs(kernel[0] <= 64 && kernel[0] * kernel[1] <= 4096, "a kernel at most 64 high, of at most 4096 taps");
    return;
  }
  needs(fields.kernel[0] <= 256 && fields.kernel[0] * fields.kernel[1] <= 65536, "a kernel at most 256 high");
  if (site.node.op == Op::avg_pool2d && std::ranges::max(fields.pad) > 0) {
    needs(std::ranges::max(fields.kernel) <= kEthosU55PaddedAverage, "a padded average to be at most 8 by 8");
  }
}

}  // namespace

void check_ethos_u55(const Site& site) {
  if (site.node.inputs.empty()) return;
  const Op op = site.node.op;
  const Slot& x = site.in(0);
  const int64_t rank = std::ssize(x.shape);
  const bool is_missing = (op >= Op::bitwise_and && op <= Op::logical_xor && op != Op::logical_left_shift) ||
                          op == Op::bitwise_not || op == Op::gather || op == Op::scatter || x.dtype == DType::boolean ||
                          site.out().dtype == DType::boolean;
  require(!is_missing, RuleClass::npu, "Ethos-U55 does not have it");
  switch (op) {
    case Op::conv2d:
    case Op::depthwise_conv2d:
    case Op::avg_pool2d:
    case Op::max_pool2d: return check_window(site);
    case Op::arithmetic_right_shift: return needs(x.dtype == DType::i32 && site.node.fields.round, "i32 and rounding");
    case Op::logical_left_shift: return needs(x.dtype == DType::i32, "i32");
    case Op::table:
    case Op::matmul: return needs(x.dtype == DType::i8, "i8");
    case Op::reduce_max:
    case Op::reduce_min:
    case Op::reverse: return needs(x.dtype != DType::i32, "i8 or i16");
    case Op::reduce_sum: return needs(x.shape[site.node.fields.axis] <= 65536, "a sum of at most 65536 terms");
    case Op::cast: return needs(x.dtype != DType::i32, "a cast not to narrow i32");
    case Op::transpose: return needs(x.dtype != DType::i32 || rank <= 4, "a transpose of i32 to have rank 4 at most");
    case Op::argmax:
      return needs(rank <= 4 && site.node.fields.axis == rank - 1 && x.shape.back() <= 127,
                   "an argmax along the last axis, of at most 127 values");
    default: return;
  }
}

}  // namespace ingot::tosa
