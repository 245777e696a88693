#include "core/eval/value_ranges.h"

#include "tests/helpers.h"

namespace ingot::test {

TEST_CASE("a dequantized value lies within its scale times the stored range less the zero point") {
  Builder builder;
  const Val stored = builder.input("x", {DType::u8, {2}});
  const Val scales = builder.constant(Tensor::of_reals(DType::f32, {2}, std::vector{0.5, 0.25}));
  const Val real = dequantize(stored, scales, builder.scalar(DType::u8, 10));
  const auto binding_of = [&](const Value* value) { return builder.binding_of(value); };

  ValueRanges ranges(binding_of);
  CHECK(ranges.at(real.value()) == Range{-5, 122.5});
  CHECK(ranges.at(maximum(real, 0).value()) == Range{0, 122.5});

  ValueRanges assumed(binding_of, [&](const Value* value) {
    return value == stored.value() ? std::optional(Range{14, 20}) : std::nullopt;
  });
  CHECK(assumed.at(real.value()) == Range{1, 5});
}

}  // namespace ingot::test
