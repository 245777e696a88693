#include "core/tosa/validate.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "backends/tosa/ops.h"
#include "core/base/error.h"

namespace ingot::tosa {
namespace {

/// x → CONV2D → RESCALE → y
Block small_network() {
  GraphBuilder builder({});
  const Ref x = builder.input("x", DType::i8, {1, 8, 8, 3});
  builder.source = "conv1";
  const Ref weights = builder.constant(Tensor(DType::i8, {4, 3, 3, 3}));
  const Ref sums = conv({x, -5}, {weights}, builder.constant(Tensor(DType::i32, {4})), {}, 1);
  return builder.finish({rescale(sums, 0, std::array{0.01}, DType::i8, 3)}, {"y"});
}

Operator& find(Block& block, Op op) { return *std::ranges::find(block.operators, op, &Operator::op); }

Block single(Op op, DType dtype, const Ints& shape) {
  GraphBuilder builder({.level_8k = false});
  const Ref x = builder.input("x", dtype, shape);
  return builder.finish({apply(op, x, x)}, {"y"});
}

/// Validates the bytes of `block`.
std::vector<Violation> violations_of(const Block& block, const Target& target = {}) {
  const std::string bytes = write({block});
  return validate(read(bytes, nullptr), target);
}

RuleClass first_broken(const Block& block, const Target& target = {}) {
  const std::vector<Violation> violations = violations_of(block, target);
  REQUIRE_FALSE(violations.empty());
  return violations[0].rule;
}

TEST_CASE("the validator rejects a broken graph for each class of rule") {
  Block block = small_network();
  REQUIRE(violations_of(block).empty());
  Operator& convolution = find(block, Op::conv2d);
  Operator& rescaling = find(block, Op::rescale);

  SUBCASE("structure: an operand is missing") {
    convolution.inputs.pop_back();
    CHECK(first_broken(block) == RuleClass::structure);
  }
  SUBCASE("structure: a cycle") {
    convolution.inputs[0] = rescaling.outputs[0];
    CHECK(first_broken(block) == RuleClass::structure);
  }
  SUBCASE("structure: nothing writes the output") {
    block.operators.pop_back();
    CHECK(first_broken(block) == RuleClass::structure);
  }
  SUBCASE("type: ADD of i8") { CHECK(first_broken(single(Op::add, DType::i8, {4})) == RuleClass::type); }
  SUBCASE("rank: an image of rank 3") {
    block.slots[block.inputs[0]].shape = {8, 8, 3};
    CHECK(first_broken(block) == RuleClass::rank);
  }
  SUBCASE("attribute: the stride does not divide the image") {
    convolution.fields.stride = {2, 2};
    CHECK(first_broken(block) == RuleClass::attribute);
  }
  SUBCASE("attribute: a shift of 1") {
    block.slots[rescaling.inputs[2]].data = Tensor::of_integers(DType::i8, {1}, Ints{1});
    CHECK(first_broken(block) == RuleClass::attribute);
  }
  SUBCASE("attribute: a zero point on i32") {
    block.slots[rescaling.inputs[3]].data = Tensor::of_integers(DType::i32, {1}, Ints{7});
    CHECK(first_broken(block) == RuleClass::attribute);
  }
  SUBCASE("shape: the result is declared too small") {
    block.slots[convolution.outputs[0]].shape[1] = 5;
    CHECK(first_broken(block) == RuleClass::shape);
    CHECK(violations_of(block)[0].text().find("(from node conv1)") != std::string::npos);
  }
  SUBCASE("profile: a float tensor in PRO-INT") {
    const Block floats = single(Op::add, DType::f32, {4});
    CHECK(first_broken(floats) == RuleClass::profile);
    CHECK(violations_of(floats)[0].tensor == "x");
    CHECK(violations_of(floats, {kProFp}).empty());
  }
  SUBCASE("extension: double rounding") {
    rescaling.fields.rounding = Rounding::twice;
    CHECK(first_broken(block) == RuleClass::extension);
    CHECK(violations_of(block, {kProInt | kExtDoubleRound}).empty());
  }
  SUBCASE("level: rank 7") {
    const Block deep = single(Op::add, DType::i32, Ints(7, 2));
    CHECK(first_broken(deep) == RuleClass::level);
    CHECK(violations_of(deep, {.level_8k = false}).empty());
  }
  SUBCASE("npu: Ethos-U55 cannot divide") {
    const Block quotient = single(Op::intdiv, DType::i32, {4});
    CHECK(first_broken(quotient, {.npu = Npu::ethos_u55}) == RuleClass::npu);
    CHECK(violations_of(quotient, {.npu = Npu::ethos_u85}).empty());
  }
}

TEST_CASE("a TOSA file with any one byte changed is read or refused") {
  const std::string whole = write({small_network()});
  int refused = 0;
  for (size_t place = 0; place < whole.size(); ++place) {
    std::string bytes = whole;
    bytes[place] = static_cast<char>(~bytes[place]);
    try {
      refused += validate(read(bytes, nullptr), {}).empty() ? 0 : 1;
    } catch (const Error& error) {
      CHECK(error.status() != Status::bug);
      ++refused;
    }
  }
  CHECK(refused > 0);
  CHECK_THROWS_AS(read(std::string_view(whole).substr(0, whole.size() / 2), nullptr), Error);
}

TEST_CASE("the builder gives every tensor a name of its own, and shares constant data") {
  GraphBuilder builder({});
  const Tensor weights(DType::i32, {4096});
  const Ref x = builder.input("t1", DType::i32, {4096});
  const Ref y = apply(Op::add, x, builder.constant(weights));
  const Block block = builder.finish({y, y, x}, {"y", "y", "t1"});
  std::unordered_set<std::string> names;
  for (const Slot& slot : block.slots) CHECK(names.insert(slot.name).second);
  CHECK(block.slots[1].data.value_or(Tensor()).data<char>() == weights.data<char>());
  CHECK(violations_of(block).empty());
}

}  // namespace
}  // namespace ingot::tosa
