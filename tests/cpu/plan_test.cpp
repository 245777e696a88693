#include <utility>

#include "backends/cpu/compile.h"
#include "backends/cpu/interpreter/interpreter.h"
#include "backends/cpu/runtime/session.h"
#include "core/eval/evaluator.h"
#include "tests/helpers.h"

namespace ingot::test {
namespace {

using namespace cpu;

Compiled compiled_dense_layer() {
  Builder builder;
  const Val x = builder.input("x", {DType::f32, {3, 20}});
  PassManager passes;
  return compile(builder.finish({tanh(matmul(x, builder.constant(noise({20, 70}))))}, {"y"}), passes);
}

Status status_of_running(const Compiled& compiled) {
  return status_of([&] { Session(*Interpreter::in_memory(compiled), 1).run(std::vector{noise({3, 20})}); });
}

Tensor awkward_values(DType dtype, unsigned seed) {
  std::vector<double> values{0, 1, -1, 2, 7, -8, 31, 100, 127, -128};
  if (is_float(dtype)) values.insert(values.end(), {0.5, -2.5, 1e-3, INFINITY, -INFINITY, NAN});
  std::mt19937 random(seed);
  Tensor tensor(dtype, {3, 67});
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set_real(i, values[random() % values.size()]);
  return tensor;
}

}  // namespace

TEST_CASE("a plan that reaches outside its memory is refused") {
  Compiled compiled = compiled_dense_layer();
  REQUIRE(status_of_running(compiled) == Status::done);
  Plan& plan = compiled.plan;
  Instruction& gemm = plan.instructions.at(0);
  SUBCASE("short weights") { plan.buffers[gemm.operands[2].buffer].bytes -= 1; }
  SUBCASE("short result") { plan.buffers[gemm.program.streams[0].location.buffer].bytes = 3 * 70 * 4 - 1; }
  SUBCASE("short arena") { plan.arena_bytes -= kCacheLine; }
  SUBCASE("weights in another layout") { plan.buffers[gemm.operands[2].buffer].layout = Layout::plain; }
  SUBCASE("packed weights as an input") { gemm.operands[1] = gemm.operands[2]; }
  SUBCASE("store to the weights") { gemm.program.streams[0].location = gemm.operands[2]; }
  SUBCASE("unknown size") { gemm.params[0] = 1000; }
  CHECK(status_of_running(compiled) == Status::invalid);
}

TEST_CASE("the interpreter computes its scratch memory, whatever the plan says") {
  Compiled compiled = compiled_dense_layer();
  const int64_t planned = std::exchange(compiled.plan.scratch_bytes, kCacheLine);
  REQUIRE(planned > kCacheLine);
  CHECK(Interpreter::in_memory(compiled)->signature().scratch_bytes == planned);
  CHECK(status_of_running(compiled) == Status::done);
}

TEST_CASE("a plan that would walk one element for ever is refused") {
  Builder builder;
  const Val x = builder.input("x", {DType::f32, {3, 20}});
  PassManager passes;
  Compiled compiled = compile(builder.finish({tanh(x)}, {"y"}), passes);
  REQUIRE(status_of_running(compiled) == Status::done);
  Plan& plan = compiled.plan;
  const auto slot = [&](int64_t value) {
    plan.sizes.push_back({Size::Kind::constant, value, 0});
    return std::ssize(plan.sizes) - 1;
  };
  Instruction& map = plan.instructions.at(0);
  map.params.at(1) = slot(int64_t{1} << 40);  // the rows
  for (StreamInfo& stream : map.program.streams) stream.strides = {slot(0), slot(0)};
  SUBCASE("with a program") {}
  SUBCASE("with none") { map.program = {}; }
  CHECK(status_of_running(compiled) == Status::invalid);
}

TEST_CASE("exact elementwise ops agree with the evaluator, for every type on every ISA") {
  for (int code = 0; code < kDTypeCount; ++code) {
    const auto dtype = static_cast<DType>(code);
    if (dtype == DType::f8e8m0 || dtype == DType::boolean) continue;
    Builder builder;
    const Val a = builder.input("a", {dtype, {3, 67}});
    const Val b = builder.input("b", {dtype, {3, 67}});
    Vals results{minimum(a, b),           maximum(a, b),      less(a, b), equal(a, b), select(less_equal(a, b), a, b),
                 cast(a, DType::boolean), cast(a, DType::f64)};
    if (info(dtype).bits >= 8)
      results.insert(results.end(), {a + b, a - b, a * b - a, a / b, apply(op::rem, a, b), -a, abs(a)});
    if (is_integer(dtype))
      results.insert(results.end(), {a & b, a | b, a ^ b, apply(op::shl, a, b), apply(op::shr, a, b),
                                     apply(op::pow, a, b), cast(a, DType::i8)});
    const Module module = builder.finish(results, std::vector<std::string>(results.size()));
    const std::vector inputs{awkward_values(dtype, 1), awkward_values(dtype, 2)};
    const std::vector expected = evaluate(module, inputs);
    PassManager passes;
    const Compiled compiled = compile(module, passes);
    for (const Isa isa : host_isas()) {
      const auto interpreter = Interpreter::in_memory(compiled, isa);
      Session session(*interpreter, 1);
      session.run(inputs);
      const std::vector actual = session.outputs();
      for (size_t i = 0; i < expected.size(); ++i) {
        INFO(std::string(name_of(dtype)), " result ", i, " on ", std::string(name_of(isa)));
        CHECK(largest_difference(actual[i], expected[i]) == 0);
      }
    }
  }
}

}  // namespace ingot::test
