// A tape whose weights are in a layout that this build no longer reads. No real layout is retired, so this invents one.
#include "backends/cpu/compile.h"
#include "backends/cpu/kernels/params.h"
#include "backends/cpu/runtime/session.h"
#include "backends/tape/tape.h"
#include "core/base/file.h"
#include "core/eval/evaluator.h"
#include "core/support/process.h"
#include "tests/helpers.h"

namespace ingot::test {
namespace {

using namespace cpu;

/// The layout "legacy" is a plain matrix of [depth, columns], which is shorter than its panels.
std::string panels_of_matrix(Kernel reader, const Ints& fields, std::string_view stored) {
  REQUIRE(reader == Kernel::gemm);
  const auto p = params_from<GemmParams, int64_t>(fields);
  REQUIRE(std::ssize(stored) == p.depth * p.columns * 4);
  std::string panels(p.weight_bytes(), '\0');
  for (int64_t k = 0; k < p.depth; ++k) {
    for (int64_t column = 0; column < p.columns; ++column) {
      const int64_t place = (column / kPanelColumns * p.depth + k) * kPanelColumns + column % kPanelColumns;
      stored.copy(&panels[place * 4], 4, (k * p.columns + column) * 4);
    }
  }
  return panels;
}

constexpr tape::RetiredLayout kLegacy[] = {{"legacy", Layout::panels, panels_of_matrix}};

/// The tape of a model whose only product has `matrix` as its weights, with those stored as "legacy".
std::shared_ptr<CopiedFile> legacy_tape(const Module& module, const Tensor& matrix) {
  PassManager passes;
  Compiled compiled = compile(module, passes);
  std::string packed;
  compiled.write_weights([&](std::string_view bytes) { packed += bytes; });
  std::string weights;
  for (Buffer& buffer : compiled.plan.buffers) {
    if (!buffer.is_weight) continue;
    const std::string_view bytes =
        buffer.layout == Layout::panels ? matrix.bytes() : std::string_view(packed).substr(buffer.offset, buffer.bytes);
    buffer.offset = std::ssize(weights);
    buffer.bytes = std::ssize(bytes);
    weights.append(bytes).resize(round_up(buffer.offset + buffer.bytes, kCacheLine));
  }
  compiled.plan.weight_bytes = std::ssize(weights);
  compiled.write_weights = [&](const ByteSink& sink) { sink(weights); };

  const TemporaryFolder folder;
  const std::string path = folder.path() / "model.tape";
  tape::write(path, compiled, "{}");
  std::string file(MappedFile(path).bytes());
  const std::string name("\6\0\0\0panels", 10);  // a flatbuffer's string starts with its length
  write_file(path, file.replace(file.find(name) + 4, 6, "legacy"));
  return std::make_shared<CopiedFile>(path);
}

}  // namespace

TEST_CASE("weights in a retired layout are converted at load, and refused without a conversion") {
  Builder builder;
  const Val x = builder.input("x", {DType::f32, {Dim::symbol("n", {1, 9}), 20}});
  const Tensor matrix = noise({20, 70});
  const Val y = tanh(matmul(x, builder.constant(matrix)) + builder.constant(noise({70}, 1)));
  const Module module = builder.finish({y * builder.constant(noise({70}, 2))}, {"y"});
  std::shared_ptr<CopiedFile> file = legacy_tape(module, matrix);
  CHECK(status_of([&] { tape::parse(file->bytes(), file); }) == Status::unsupported);

  const tape::Tape tape = tape::parse(file->bytes(), file, kLegacy);
  CHECK(file.use_count() == 1);
  file.reset();
  const Tensors inputs{noise({3, 20}, 3)};
  Session session(*tape.interpreter, 1);
  session.run(inputs);
  CHECK(largest_difference(session.outputs()[0], evaluate(module, inputs)[0]) < 2e-5);
}

}  // namespace ingot::test
