// The parts of PRO-INT that the Ethos-U NPUs lack.
#include <algorithm>

#include "core/ops/ops.h"
#include "core/tosa/rules.h"

namespace ingot::tosa {
namespace {

constexpr int64_t kMostWeightSum = 127 * 65536, kMostBias = (int64_t{1} << 39) - 1, kMostFirstGenerationClasses = 127;

bool is_logic(const Site& site) {
  const Op op = site.node.op;
  return (op >= Op::bitwise_and && op <= Op::logical_xor && op != Op::logical_left_shift) || op == Op::bitwise_not ||
         op == Op::gather || op == Op::scatter || site.in(0).dtype == DType::boolean ||
         site.out().dtype == DType::boolean;
}

class EthosRules {
 public:
  EthosRules(const Site& site, const Device& device) : site_(site), device_(device), x_(site.in(0)) {}

  void check() const {
    const Op op = site_.node.op;
    require(device_.has_logic || !is_logic(site_), RuleClass::npu, "{} does not have it", device_.title);
    needs(x_.dtype != kInt48 || op == Op::rescale || op == Op::identity, "a RESCALE directly after a sum of 48 bits");
    if (is_convolution(op)) check_convolution();
    if (op == Op::avg_pool2d || op == Op::max_pool2d) check_pool();
    if (op == Op::matmul) needs(x_.shape.back() <= device_.most_extent, "a product of at most 65536 terms");
    if (op == Op::reduce_sum)
      needs(x_.shape[site_.node.fields.axis] <= device_.most_extent, "a sum of at most 65536 terms");
    if (!device_.has_wide_operands) check_types();
  }

 private:
  void needs(bool holds, std::string_view what) const {
    require(holds, RuleClass::npu, "{} needs {}", device_.title, what);
  }

  void check_stride() const {
    needs(std::ranges::max(site_.node.fields.stride) <= device_.most_stride, "a stride of at most 3");
  }

  void check_convolution() const {
    const Op op = site_.node.op;
    const Slot& weights = site_.in(1);
    const bool may_be_computed = device_.has_wide_operands && (op == Op::conv2d || op == Op::depthwise_conv2d);
    needs(may_be_computed || (weights.data && site_.in(2).data), "constant weights and a constant bias");
    needs(x_.shape.back() <= device_.most_extent, "at most 65536 channels");
    check_stride();
    const auto kernel = weights.shape.begin() + (op == Op::depthwise_conv2d ? 0 : op == Op::conv3d ? 2 : 1);
    needs(kernel[0] <= device_.most_kernel_height && kernel[0] * kernel[1] <= device_.most_kernel_taps,
          "a kernel at most 64 high, of at most 4096 taps");
    for (const int64_t bias : site_.known(2)) needs(std::abs(bias) <= kMostBias, "a bias of at most 40 bits");
    const int64_t length = element_count(weights.shape) / weights.shape[0];
    if (op == Op::depthwise_conv2d || !weights.data || length * 128 <= kMostWeightSum) return;
    for (int64_t output = 0; output < weights.shape[0]; ++output) {
      int64_t sum = 0;
      for (int64_t k = 0; k < length; ++k) sum += std::abs(weights.data->integer(output * length + k));
      needs(sum <= kMostWeightSum, "the weights of each output to add up to at most 127 * 65536");
    }
  }

  void check_pool() const {
    const Fields& fields = site_.node.fields;
    check_stride();
    needs(fields.kernel[0] <= device_.most_pool_height, "a window at most 256 high");
    needs(fields.kernel[0] * fields.kernel[1] <= device_.most_extent, "a window of at most 65536 taps");
    if (site_.node.op == Op::avg_pool2d && std::ranges::max(fields.pad) > 0)
      needs(std::ranges::max(fields.kernel) <= device_.most_padded_average, "a padded average to be at most 8 by 8");
  }

  void check_types() const {
    const int64_t rank = std::ssize(x_.shape);
    const Fields& fields = site_.node.fields;
    switch (site_.node.op) {
      case Op::arithmetic_right_shift: return needs(x_.dtype == DType::i32 && fields.round, "i32 and rounding");
      case Op::logical_left_shift: return needs(x_.dtype == DType::i32, "i32");
      case Op::matmul: return needs(x_.dtype == DType::i8, "i8");
      case Op::reduce_max:
      case Op::reduce_min:
      case Op::reverse: return needs(x_.dtype != DType::i32, "i8 or i16");
      case Op::cast: return needs(x_.dtype != DType::i32, "a cast not to narrow i32");
      case Op::transpose:
        return needs(x_.dtype != DType::i32 || rank <= 4, "a transpose of i32 to have rank 4 at most");
      case Op::argmax:
        return needs(rank <= 4 && fields.axis == rank - 1 && x_.shape.back() <= kMostFirstGenerationClasses,
                     "an argmax along the last axis, of at most 127 values");
      default: return;
    }
  }

  const Site& site_;
  const Device& device_;
  const Slot& x_;
};

}  // namespace

void check_ethos(const Site& site, const Device& device) {
  if (!site.node.inputs.empty()) EthosRules(site, device).check();
}

}  // namespace ingot::tosa
