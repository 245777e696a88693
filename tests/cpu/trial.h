// A random model, which is run on every instruction set and compared with the reference evaluator.
#pragma once

#include "backends/cpu/compile.h"
#include "backends/cpu/interpreter/interpreter.h"
#include "backends/cpu/runtime/session.h"
#include "backends/tape/tape.h"
#include "core/base/dimensions.h"
#include "core/eval/evaluator.h"
#include "core/ir/printer.h"
#include "tests/helpers.h"

namespace ingot::test {

class Trial : public Dice {
 public:
  using Dice::Dice;

  int64_t few() { return among({1, 1, 2, 3}); }

  /// A third of these are set only when the program runs.
  Dim dynamic(int64_t size) {
    if (below(3) > 0) return size;
    const std::string name = "n" + std::to_string(sizes_.size());
    sizes_[name] = size;
    return Dim::symbol(name,
                       {below(2) == 0 ? size : std::min<int64_t>(size, 1), among({size + 1, size + 50, kNoBound})});
  }

  /// The same, but down to 1, and more often without a bound.
  Dim varying(int64_t size) {
    if (below(3) > 0) return size;
    const std::string name = "n" + std::to_string(sizes_.size());
    sizes_[name] = size;
    return Dim::symbol(name, {1, among({2 * size, kNoBound})});
  }

  /// Integers are from `low` to `high`. Some inputs are stored backwards, or with their last axes swapped.
  Val input(DType dtype, Shape shape, int64_t low = -128, int64_t high = 127) {
    const bool is_swapped = shape.size() > 1 && below(5) == 0;
    if (is_swapped) std::swap(shape.back(), shape.end()[-2]);
    inputs_.push_back(random_tensor(dtype, shape, low, high));
    const Val x = builder.input("x" + std::to_string(inputs_.size()), {dtype, shape});
    if (is_swapped) return move_axis(x, -1, -2);
    return !shape.empty() && below(8) == 0 ? reverse(x, below(x.rank())) : x;
  }

  Val constant(DType dtype, const Shape& shape, int64_t low = -128, int64_t high = 127) {
    return builder.constant(random_tensor(dtype, shape, low, high));
  }

  Val weights(DType dtype, const Shape& shape) {
    return is_static(shape) && below(4) > 0 ? constant(dtype, shape) : input(dtype, shape);
  }

  /// What kernels do in registers, or as a program.
  Val finished(Val product) {
    const Shape& of = product.node().inputs[1]->type.shape;
    terms_ = std::max<int64_t>(1, size_of_dim(product.is(op::conv) ? of[1] * of[2] * of[3] : of.end()[-2]));
    const Val x = cast(product, below(2) == 0 ? product.dtype() : DType::f32);
    switch (below(5)) {
      case 0: return maximum(x, 0);
      case 1:
        return clamp(x + (product.is(op::conv) && !is_static(x.shape()) ? x : input(x.dtype(), x.shape())), -2, 6);
      case 2: return x * weights(x.dtype(), {x.dim(-1)});
      case 3: return abs(x) + x;
      default: return product;
    }
  }

  Window window(const Ints& kernel, const Shape& sides) {
    Window chosen{{among({1, 1, 2, 3}), among({1, 1, 2})}, {among({1, 1, 1, 2}), among({1, 1, 1, 3})}};
    for (size_t axis = 0; axis < 2; ++axis) {
      const int64_t reach = (kernel[axis] - 1) * chosen.dilations[axis] + 1;
      const int64_t before = below(reach);
      chosen.pads[2 * axis] = before;
      chosen.pads[2 * axis + 1] = std::max(below(reach), reach - before - size_of_dim(sides[axis]));
    }
    return chosen;
  }

  /// Returns the plan that it ran.
  cpu::Plan check(Val result, cpu::Tuning tuning = {}) {
    const Module module = builder.finish({result}, {"y"});
    INFO(print(module), to_text(to_shape(values_of_sizes())));
    const Tensor expected = evaluate(module, inputs_)[0];
    // Errors are relative to what was rounded: a smaller result is what cancelling or clamping left.
    double largest = std::sqrt(static_cast<double>(terms_));
    for (const double value : expected.reals()) largest = std::max(largest, std::isfinite(value) ? std::abs(value) : 0);
    PassManager passes;
    cpu::Compiled compiled = cpu::compile(module, passes, tuning);
    // The plan runs as a tape gives it back. Loading must find the scratch size that native code is built with.
    const int64_t planned_scratch = compiled.plan.scratch_bytes;
    compiled.plan = tape::parse_plan(tape::plan_bytes(compiled.plan));
    REQUIRE(compiled.plan.scratch_bytes == planned_scratch);
    for (const cpu::Isa isa : host_isas()) {
      const auto interpreter = cpu::Interpreter::in_memory(compiled, isa);
      cpu::Session session(*interpreter, static_cast<int>(among({1, 1, 3})));
      session.run(inputs_);
      REQUIRE(largest_difference(session.outputs()[0], expected) <= (is_float(expected.dtype()) ? 2e-5 * largest : 0));
    }
    return compiled.plan;
  }

  Builder builder;

 private:
  [[nodiscard]] int64_t size_of_dim(const Dim& dim) const {
    return dim.evaluate([&](const std::string& name) { return sizes_.at(name); });
  }

  [[nodiscard]] Ints values_of_sizes() const {
    Ints values;
    for (const auto& [name, value] : sizes_) values.push_back(value);
    return values;
  }

  Tensor random_tensor(DType dtype, const Shape& shape, int64_t low, int64_t high) {
    Ints sizes;
    for (const Dim& dim : shape) sizes.push_back(size_of_dim(dim));
    Tensor tensor(dtype, sizes);
    for (int64_t i = 0; i < tensor.count(); ++i)
      is_float(dtype) ? tensor.set_real(i, static_cast<double>(below(2001) - 1000) / 1000)
                      : tensor.set_integer(i, low + below(high - low + 1));
    return tensor;
  }

  std::map<std::string, int64_t> sizes_;
  Tensors inputs_;
  int64_t terms_ = 1;  // of size 1, in each sum
};

}  // namespace ingot::test
