// Random grids: the RESCALE that the back end chooses, run by the CPU, against real numbers and against the
// specification's own formula.
#include "backends/cpu/compile.h"
#include "backends/tosa/fixed.h"
#include "frontends/tosa/import.h"
#include "tests/helpers.h"

namespace ingot::tosa {
namespace {

using test::Dice;

Grid random_grid(DType dtype, Dice& dice) {
  const double scale = std::ldexp(dice.below(3) == 0 ? 1 : 1 + static_cast<double>(dice.below(1000)) / 1000,
                                  -static_cast<int>(dice.below(30)));
  return {dtype, scale, dtype == DType::i8 ? dice.below(256) - 128 : 0};
}

/// The ends, and values of every magnitude between them.
Tensor values_within(DType dtype, int64_t bound, Dice& dice) {
  Tensor values(dtype, {1, 67});
  for (int64_t i = 0; i < values.count(); ++i) {
    const int64_t magnitude =
        i < 4 ? bound : dice.below(bound + 1) >> dice.below(std::bit_width(static_cast<uint64_t>(bound)));
    values.set_integer(i,
                       std::clamp(i % 2 == 0 ? magnitude : -magnitude, lowest_integer(dtype), highest_integer(dtype)));
  }
  return values;
}

Tensor run_on_cpu(const Blocks& graph, const Tensor& input) {
  return cpu::make_runner(import_graph(graph), 1)({&input, 1})[0];
}

/// TOSA 1.0's apply_scale_32, with the range that it requires of its input.
int64_t specified(int64_t value, int64_t multiplier, int64_t shift, bool rounds_twice) {
  REQUIRE(value >= -(int64_t{1} << (shift - 1)));
  REQUIRE(value < int64_t{1} << (shift - 1));
  const int64_t nudge = rounds_twice && shift > 31 ? (value >= 0 ? 1 << 30 : -(1 << 30)) : 0;
  return (value * multiplier + (int64_t{1} << (shift - 1)) + nudge) >> shift;
}

}  // namespace

TEST_CASE("a rescale gives the nearest step, or saturates, whatever the two grids") {
  for (unsigned seed = 0; seed < 1000; ++seed) {
    Dice dice(seed);
    const std::array types{DType::i8, DType::i16, DType::i32};
    const Grid from = random_grid(types[dice.below(3)], dice);
    const Grid to = random_grid(types[dice.below(2)], dice);
    const Target target{kProInt | kExtInt16};
    GraphBuilder builder(target);
    const Tensor input =
        values_within(from.dtype, highest_integer(from.dtype) + (from.dtype == DType::i32 ? 0 : 1), dice);
    const Fixed result = rescale(Fixed::on_grid(builder.input("x", from.dtype, input.shape()), from), to);
    const Blocks graph{builder.finish({result.stored}, {"y"})};
    INFO("seed ", seed);
    REQUIRE(validate(graph, target).empty());
    const Tensor found = run_on_cpu(graph, input);
    for (int64_t i = 0; i < input.count(); ++i) {
      const double exact = from.real(input.real(i)) / to.scale + static_cast<double>(to.zero_point);
      REQUIRE(std::abs(found.real(i) -
                       std::clamp<double>(exact, lowest_integer(to.dtype), highest_integer(to.dtype))) <= 0.5001);
      REQUIRE(std::abs(found.real(i) - to.zero_point) <= result.bound());
    }
  }
}

TEST_CASE("the CPU runs a RESCALE bit for bit as it is specified") {
  for (unsigned seed = 0; seed < 500; ++seed) {
    Dice dice(seed);
    const bool rounds_twice = dice.below(2) == 0;
    const int64_t multiplier = dice.among({0, 1 << 30, INT32_MAX, dice.below(INT32_MAX)});
    const int64_t shift = 2 + dice.below(61);
    const DType result = dice.below(2) == 0 ? DType::i8 : DType::i32;
    const int64_t zero_point = result == DType::i8 ? dice.below(256) - 128 : 0;
    const Tensor input = values_within(DType::i32, std::min<int64_t>((int64_t{1} << (shift - 1)) - 1, INT32_MAX), dice);
    GraphBuilder builder({kProInt | kExtDoubleRound});
    const Refs operands{builder.input("x", DType::i32, input.shape()), builder.scalar(DType::i32, multiplier),
                        builder.scalar(DType::i8, shift), builder.scalar(DType::i32, 0),
                        builder.scalar(result, zero_point)};
    const Ref output =
        builder.emit(Op::rescale, result, operands, {.rounding = rounds_twice ? Rounding::twice : Rounding::single});
    const Tensor found = run_on_cpu({builder.finish({output}, {"y"})}, input);
    INFO("seed ", seed);
    for (int64_t i = 0; i < input.count(); ++i) {
      const int64_t scaled = specified(input.integer(i), multiplier, shift, rounds_twice) + zero_point;
      REQUIRE(found.integer(i) == std::clamp(scaled, lowest_integer(result), highest_integer(result)));
    }
  }
}

}  // namespace ingot::tosa
