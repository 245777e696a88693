// With a seed, these give the numbers of ONNX Runtime's first run, as it is built with GCC's library. A compiled model
// keeps no state, so they are the same in every run.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/support/hash.h"
#include "frontends/onnx/ops/helpers.h"

namespace ingot::onnx_import {
namespace {

constexpr int64_t kModulus = 2147483647, kMultiplier = 16807;
constexpr const char* kNeedsSeed = "needs a `seed`, and gives the same numbers in every run; not inside a loop";
constexpr const char* kRepeats = "gives the same numbers in every run; not inside a loop";

void warn_of_repeating(Call& c) {
  if (c.is_in_loop()) unsupported("it would draw the same noise in every turn of its loop; make the noise an input");
  c.symbols().warnings.push_back({"fixed-noise", c.place() + " gives the same noise on every run",
                                  "make the noise an input of the model if it must vary"});
}

/// The first numbers of Park and Miller's generator. Number i is the seed times a power, which three tables give.
Val minstd(Call& c, const Dim& count) {
  constexpr int64_t kDigitBits = 11, kDigits = 3;
  if (c.attribute("seed") == nullptr)
    unsupported(
        "it has no seed, and would give the same numbers in every run; give it one, or make its numbers an input");
  warn_of_repeating(c);
  const int64_t seed =
      static_cast<uint32_t>(static_cast<int64_t>(std::clamp(c.real("seed"), -0x1p62, 0x1p62))) % kModulus;
  const Val index = apply(op::rem, iota(c.builder, count) + 1, kModulus - 1);
  Val state = c.builder.dim(std::max<int64_t>(seed, 1));
  for (int64_t digit = 0, base = kMultiplier; digit < kDigits; ++digit) {
    Ints powers{1};
    while (powers.size() <= 1 << kDigitBits) powers.push_back(powers.back() * base % kModulus);
    base = powers.back();
    const Val table = c.builder.constant(Tensor::of_integers(DType::i64, {std::ssize(powers)}, powers));
    const Val place = apply(op::shr, index, static_cast<double>(digit * kDigitBits)) & ((1 << kDigitBits) - 1);
    state = apply(op::rem, state * gather(table, place, 0), kModulus);
  }
  return state;
}

/// From 0 up to 1. An f64 takes two of the generator's numbers.
Val uniform_numbers(Call& c, const Dim& count, DType dtype) {
  constexpr auto kRange = static_cast<double>(kModulus - 1);
  if (dtype != DType::f64) return minimum(cast(minstd(c, count) - 1, DType::f32) * 0x1p-31, std::nextafter(1.0F, 0.0F));
  const Val pairs = cast(reshape(minstd(c, count * 2) - 1, {count, 2}), DType::f64);
  return minimum((pick(pairs, 1, 0) + pick(pairs, 1, 1) * kRange) / (kRange * kRange), std::nextafter(1.0, 0.0));
}

/// Marsaglia's polar method, which keeps π/4 of its pairs. Too few are kept less often than once in 10^20 seeds.
Val polar_normals(Call& c, const Dim& count, DType dtype) {
  const Dim pairs = ceil_div(count, 2);
  const Dim drawn = ceil_div(pairs * 3, 2) + 128;
  const Val points = reshape(uniform_numbers(c, drawn * 2, dtype), {drawn, 2}) * 2 - 1;
  const Val square = slice(points, 1, 0, 1) * slice(points, 1, 0, 1) + slice(points, 1, 1, 1) * slice(points, 1, 1, 1);
  const Val is_kept = flatten(less(0, square) & less_equal(square, 1));
  const Val rank = c.builder.emit(op::cumsum, {cast(is_kept, DType::i64)}, {{"axis", int64_t{0}}}) - 1;
  const Val normals = reverse(points, 1) * sqrt(log(square) * -2 / square);
  const Val kept = scatter(filled(c.builder, points.dtype(), {drawn + 1, 2}, 0),
                           select(is_kept, rank, c.builder.dim(drawn)), normals);
  return slice(flatten(kept), 0, 0, count);
}

/// SplitMix64 of each element's number, then Box and Muller's transform. It is what speech synthesis needs of noise.
Val unseeded_normals(Call& c, const Dim& count) {
  warn_of_repeating(c);
  const auto word = [&](uint64_t bits) { return cast(c.builder.dim(static_cast<int64_t>(bits)), DType::u64); };
  const std::string seed = Hasher().add(std::to_string(c.serial_number())).hex();
  Val z = cast(iota(c.builder, count), DType::u64) * word(0x9E3779B97F4A7C15) +
          word(std::stoull(seed.substr(0, 16), nullptr, 16));
  z = (z ^ apply(op::shr, z, 30)) * word(0xBF58476D1CE4E5B9);
  z = (z ^ apply(op::shr, z, 27)) * word(0x94D049BB133111EB);
  z = z ^ apply(op::shr, z, 31);
  const auto uniform = [&](int shift) {
    return (cast(apply(op::shr, z, shift) & 0x7FFFFF, DType::f32) + 0.5) * 0x1p-23;
  };
  return sqrt(log(uniform(0)) * -2) * apply(op::cos, uniform(32) * (2 * std::numbers::pi));
}

Val normal(Call& c, const Shape& shape, DType dtype) {
  const Val noise =
      c.attribute("seed") != nullptr ? polar_normals(c, product(shape), dtype) : unseeded_normals(c, product(shape));
  return cast(reshape(noise * c.real("scale", 1) + c.real("mean", 0), shape), dtype);
}

Val uniform(Call& c, const Shape& shape, DType dtype) {
  const double low = c.real("low", 0);
  return cast(reshape(uniform_numbers(c, product(shape), dtype) * (c.real("high", 1) - low) + low, shape), dtype);
}

Val bernoulli(Call& c) {
  const Val chance = widened(c[0]);
  return cast(less(reshape(uniform_numbers(c, chance.count(), chance.dtype()), chance.shape()), chance),
              c.dtype("dtype", c[0].dtype()));
}

Val multinomial(Call& c) {
  const Val logits = cast(c.ranked(0, 2), DType::f64);
  const int64_t samples = c.integer("sample_size", 1);
  const Val weights = exp(logits - reduce(op::reduce_max, logits, {1}));
  const Val cumulative = unsqueeze(c.builder.emit(op::cumsum, {weights}, {{"axis", int64_t{1}}}), 1);
  const Val drawn = reshape(uniform_numbers(c, logits.dim(0) * samples, DType::f64), {logits.dim(0), samples, 1}) *
                    slice(cumulative, 2, logits.dim(1) - 1, 1);
  const Val passed = reduce(op::reduce_sum, cast(less_equal(cumulative, drawn), DType::i32), {2});
  return cast(squeeze(passed, 2), c.dtype("dtype", DType::i32));
}

Operator of_shape(std::string_view name, Val (*draw)(Call&, const Shape&, DType), const char* limits) {
  return {name, [draw](Call& c) { return draw(c, to_shape(c.ints("shape")), c.dtype("dtype", DType::f32)); }, limits};
}

Operator like_input(std::string_view name, Val (*draw)(Call&, const Shape&, DType), const char* limits) {
  return {name, [draw](Call& c) { return draw(c, c[0].shape(), c.dtype("dtype", c[0].dtype())); }, limits};
}

}  // namespace

Operators random_operators() {
  return {
      of_shape("RandomNormal", normal, kRepeats),     like_input("RandomNormalLike", normal, kRepeats),
      of_shape("RandomUniform", uniform, kNeedsSeed), like_input("RandomUniformLike", uniform, kNeedsSeed),
      {"Bernoulli", bernoulli, kNeedsSeed},           {"Multinomial", multinomial, kNeedsSeed},
  };
}

}  // namespace ingot::onnx_import
