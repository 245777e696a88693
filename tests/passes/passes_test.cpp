#include "core/passes/passes.h"

#include "core/eval/evaluator.h"
#include "tests/helpers.h"

namespace ingot::test {
namespace {

/// Runs the common passes and fusion, and checks that the numbers stay.
Module optimized(const Ints& shape, const std::function<Vals(Val)>& build) {
  Builder builder;
  const Vals outputs = build(builder.input("x", {DType::f32, to_shape(shape)}));
  const Module before = builder.finish(outputs, std::vector<std::string>(outputs.size()));
  Module after = fuse(PassManager().run(before, common_pipeline()));
  const std::vector inputs{noise(shape)};
  const std::vector expected = evaluate(before, inputs);
  const std::vector actual = evaluate(after, inputs);
  for (size_t i = 0; i < expected.size(); ++i) CHECK(largest_difference(actual[i], expected[i]) < 1e-4);
  return after;
}

Val weight(Val beside, const Ints& shape, unsigned seed = 1) { return beside.builder().constant(noise(shape, seed)); }

Val channels_first_conv(Val x) {
  return transpose(conv(transpose(x, {0, 2, 3, 1}), weight(x, {4, 1, 1, 4}), {}, {}, 1), {0, 3, 1, 2});
}

}  // namespace

TEST_CASE("a CNN keeps only the transposes at its ends, and its batch norm folds") {
  const Module module = optimized({2, 4, 5, 3}, [](Val x) {
    const Val normalized = channels_first_conv(x) * weight(x, {4, 1, 1}, 2) + weight(x, {4, 1, 1}, 3);
    const Val gated = normalized * sigmoid(reduce(op::reduce_mean, normalized, {2, 3}));
    return Vals{channels_first_conv(slice(concat({gated, pad_axis(gated, 1, 1, 0)}, 1), 1, 3, 4))};
  });
  CHECK(count_of(module, op::transpose) == 2);
  CHECK(count_of(module, op::mul) == 1);
  CHECK(count_of(module, op::add) == 0);
}

TEST_CASE("equal nodes merge, and constants fold") {
  const Module module = optimized({40, 40}, [](Val x) {
    return Vals{exp(x * 0.5) - exp(x * 0.5) + tanh(weight(x, {40, 40}))};
  });
  CHECK(count_of(module, op::exp) == 1);
  CHECK(count_of(module, op::tanh) == 0);
}

TEST_CASE("a constant is not folded into a much larger one") {
  const Module module = optimized({300, 300}, [](Val x) {
    return Vals{x * (weight(x, {300, 1}) + weight(x, {1, 300}))};
  });
  CHECK(count_of(module, op::add) == 1);
}

TEST_CASE("each composite is found again in its own decomposition") {
  const auto check = [](const OpDef& op, const std::function<Val(Val)>& build) {
    CAPTURE(op.name);
    CHECK(count_of(optimized({1, 2, 5, 6}, [&](Val x) { return Vals{decomposed(build(x))}; }), op) == 1);
  };
  check(op::softmax, softmax);
  check(op::gelu, [](Val x) { return apply(op::gelu, x); });
  check(op::gelu_tanh, [](Val x) { return apply(op::gelu_tanh, x); });
  check(op::rms_norm, [](Val x) { return rms_norm(x, 1e-3, weight(x, {6})); });
  check(op::layer_norm, [](Val x) { return layer_norm(x, 1e-3, weight(x, {6}), weight(x, {6}, 2)); });
  check(op::attention, [](Val x) { return attention(x, exp(x), -x, weight(x, {5}), 0.4); });
}

TEST_CASE("fusion stops at a value that is read outside") {
  const auto chain = [](bool expose) {
    return optimized({3, 4}, [=](Val x) {
      const Val inner = tanh(matmul(x, weight(x, {4, 4})));
      return expose ? Vals{exp(inner) + x, inner} : Vals{exp(inner) + x};
    });
  };
  CHECK(count_of(chain(false), op::fused) == 1);
  CHECK(count_of(chain(true), op::fused) == 2);
}

}  // namespace ingot::test
