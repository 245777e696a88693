#include <algorithm>
#include <cmath>

#include "frontends/onnx/ops/helpers.h"

namespace ingot::onnx_import {
namespace {

using Reducer = std::function<Val(Val, const Ints&)>;

Val sum(Val x, const Ints& axes) { return reduce(op::reduce_sum, x, axes); }
Val real(Val x) { return is_float(x.dtype()) ? widened(x) : cast(x, DType::f64); }

Operator reduction(std::string_view name, const Reducer& reducer) {
  return {name, [reducer](Call& c) {
            const Val x = c[0];
            Ints axes = c.known_ints(1, "axes");
            if (!c.flag("noop_with_empty_axes") && axes.empty()) axes = axis_range(0, x.rank());
            for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank());
            const Val result = cast(reducer(x, axes), x.dtype());
            if (c.integer("keepdims", 1) == 1) return result;
            Shape shape;
            for (int64_t axis = 0; axis < x.rank(); ++axis) {
              if (std::ranges::count(axes, axis) == 0) shape.push_back(x.dim(axis));
            }
            return reshape(result, shape);
          }};
}

Operator reduction(std::string_view name, const OpDef& op) {
  return reduction(name, [&op](Val x, const Ints& axes) {
    return reduce(op, op.name == "reduce_mean" && !is_float(x.dtype()) ? real(x) : x, axes);
  });
}

Val log_sum_exp(Val x, const Ints& axes) {
  x = real(x);
  const Val largest = reduce(op::reduce_max, x, axes);
  const Val shift = select(less(abs(largest), INFINITY), largest, 0);
  return log(sum(exp(x - shift), axes)) + shift;
}

Val running(Call& c, const OpDef& op, double neutral) {
  const int64_t axis = normalize_axis(c.known(reshape(c[1], {})).integer(0), c[0].rank());
  const bool reversed = c.flag("reverse");
  Val x = reversed ? reverse(c[0], axis) : c[0];
  if (c.flag("exclusive")) x = pad_axis(x, axis, 1, -1, neutral);
  x = c.builder.emit(op, {x}, {{"axis", axis}});
  return reversed ? reverse(x, axis) : x;
}

Val likelihood_loss(Call& c, Val log_probabilities) {
  const Val labels = cast(c[1], DType::i64);
  const Val ignored = c.attribute("ignore_index") != nullptr ? equal(labels, c.builder.dim(c.integer("ignore_index")))
                                                             : filled(c.builder, DType::boolean, labels.shape(), 0);
  const Val classes = select(ignored, 0, labels);
  const Val weights = select(ignored, 0, c.has(2) ? gather(c[2], classes, 0) : c.builder.scalar(c[0].dtype(), 1));
  const Val losses =
      select(ignored, 0, -squeeze(gather_elements(log_probabilities, unsqueeze(classes, 1), 1), 1) * weights);
  const std::string mode = c.choice("reduction", {"mean", "sum", "none"});
  const auto total = [](Val x) { return reshape(sum(flatten(x), {0}), {}); };
  return mode == "none" ? losses : mode == "sum" ? total(losses) : total(losses) / total(weights);
}

Items cross_entropy_loss(Call& c) {
  const Val log_probabilities = cast(move_axis(log_softmax(move_axis(widened(c[0]), 1, -1)), -1, 1), c[0].dtype());
  return {likelihood_loss(c, log_probabilities), log_probabilities};
}

}  // namespace

Operators reduction_operators() {
  return {
      reduction("ReduceSum", op::reduce_sum),
      reduction("ReduceMean", op::reduce_mean),
      reduction("ReduceProd", op::reduce_prod),
      reduction("ReduceMin", op::reduce_min),
      reduction("ReduceMax", op::reduce_max),
      reduction("ReduceL1", [](Val x, const Ints& axes) { return sum(abs(x), axes); }),
      reduction("ReduceL2", [](Val x, const Ints& axes) { return sqrt(sum(real(x) * real(x), axes)); }),
      reduction("ReduceSumSquare", [](Val x, const Ints& axes) { return sum(widened(x) * widened(x), axes); }),
      reduction("ReduceLogSum", [](Val x, const Ints& axes) { return log(sum(real(x), axes)); }),
      reduction("ReduceLogSumExp", log_sum_exp),
      {"CumSum", [](Call& c) { return running(c, op::cumsum, 0); }},
      {"CumProd", [](Call& c) { return running(c, op::cumprod, 1); }},
      {"NegativeLogLikelihoodLoss", [](Call& c) { return likelihood_loss(c, c[0]); }},
      {"SoftmaxCrossEntropyLoss", cross_entropy_loss},
  };
}

}  // namespace ingot::onnx_import
