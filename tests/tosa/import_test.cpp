#include "frontends/tosa/import.h"

#include "backends/cpu/compile.h"
#include "tests/helpers.h"

namespace ingot::tosa {

TEST_CASE("an index of GATHER outside its own batch is an error, though another batch has that row") {
  const Block block{
      .slots = {{"values", DType::i32, {2, 3, 1}}, {"indices", DType::i32, {2, 1}}, {"y", DType::i32, {2, 1, 1}}},
      .operators = {{Op::gather, {0, 1}, {2}}},
      .inputs = {0, 1},
      .outputs = {2}};
  const cpu::Runner run = cpu::make_runner(import_graph({block}), 1);
  const auto gathered = [&](const Ints& indices) {
    return run(std::array{Tensor::of_integers(DType::i32, {2, 3, 1}, Ints{10, 11, 12, 20, 21, 22}),
                          Tensor::of_integers(DType::i32, {2, 1}, indices)})[0]
        .integers();
  };
  CHECK(gathered({2, 0}) == Ints{12, 20});
  CHECK(test::status_of([&] { gathered({3, 0}); }) == Status::invalid);
  CHECK(test::status_of([&] { gathered({0, -1}); }) == Status::invalid);
}

}  // namespace ingot::tosa
