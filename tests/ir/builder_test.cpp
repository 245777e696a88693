#include "core/eval/evaluator.h"
#include "core/ir/printer.h"
#include "core/ir/verifier.h"
#include "tests/helpers.h"

namespace ingot::test {

TEST_CASE("shape arithmetic stays symbolic") {
  Builder builder;
  const Dim seq = Dim::symbol("seq", {1, 9});
  const Val shape = builder.dims({1, seq, 8});
  const Val doubled = gather(shape, builder.dim(1), 0) * 2;
  CHECK(doubled.known_elements() == Shape{seq * 2});
  CHECK(less(0, doubled).scalar() == 1);
}

TEST_CASE("an equality that cannot be proved is checked when the program runs") {
  Builder builder;
  const Val a = builder.input("a", {DType::f32, {Dim::symbol("n", {1, 9})}});
  const Val b = builder.input("b", {DType::f32, {Dim::symbol("m", {1, 9})}});
  const Module module = builder.finish({a + b, a * b}, {"sum", "product"});
  CHECK(count_of(module, op::guard) == 1);
  CHECK(status_of([&] { evaluate(module, std::vector{noise({3}), noise({3})}); }) == Status::done);
  CHECK(status_of([&] { evaluate(module, std::vector{noise({3}), noise({4})}); }) == Status::invalid);
}

TEST_CASE("shapes that cannot agree are refused at once") {
  Builder builder;
  const Val x = builder.input("x", {DType::f32, {2, 3}});
  CHECK(status_of([&] { matmul(x, x); }) == Status::invalid);
  CHECK(status_of([&] { reshape(x, {4}); }) == Status::invalid);
  CHECK(status_of([&] { slice(x, 1, 2, 2); }) == Status::invalid);
  CHECK(status_of([&] { transpose(x, {0, 0}); }) == Status::invalid);
}

TEST_CASE("the text form leaves out dead code, and the program's hash leaves out weights") {
  const auto scaled_by = [](double factor) {
    Builder builder;
    const Val x = builder.input("x", {DType::f32, {Dim::symbol("n", {1, 4})}});
    exp(x);
    return builder.finish({x * builder.constant(Binding::of(Tensor::of_reals(DType::f32, {1}, {&factor, 1})), "w")},
                          {"y"});
  };
  CHECK(print(scaled_by(2)) == R"(dim n = 1..4
input "x" %0: f32[n]
%1: f32[1] = constant() name="w"  # 2
%2: f32[n] = mul(%0, %1)
output "y" %2
)");
  CHECK(program_hash(scaled_by(2)) == program_hash(scaled_by(3)));
  CHECK(weights_hash(scaled_by(2)) != weights_hash(scaled_by(3)));
}

TEST_CASE("the verifier finds a wrong type, a wrong order and a missing weight") {
  Builder builder;
  const Val x = builder.input("x", {DType::f32, {2}});
  Module module = builder.finish({exp(x + 1)}, {"y"});
  auto& nodes = const_cast<Graph&>(*module.program).nodes;
  verify(module);
  SUBCASE("type") { nodes.back()->outputs[0].type.shape = {3}; }
  SUBCASE("order") { std::swap(nodes.front(), nodes.back()); }
  SUBCASE("weight") { module.bindings.clear(); }
  CHECK(status_of([&] { verify(module); }) == Status::bug);
}

}  // namespace ingot::test
