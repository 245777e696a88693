#include "backends/tosa/firmware/header.h"

#include <fmt/format.h>

#include <algorithm>

namespace ingot::tosa {
namespace {

constexpr const char* kDeclarations = R"(
// The graphs that the NPU runs. Their tensors are dense and row-major, and real = SCALE * (stored - ZERO_POINT).
#define {P}_GRAPH_COUNT {count}
{macros}
// You define this. {p}_run calls it to run graph number `graph`, the file {p}_<graph>.tosa, on the NPU. There is a buffer
// for each of the graph's tensors, of exactly its size and aligned to 64 bytes. Return 0, or else a status of your own,
// with which the run fails.
int {p}_npu(int graph, const {p}_buffer* inputs, const {p}_buffer* outputs);
)";

constexpr const char* kDefinitions = R"(
int ingot::cpu::run_on_device(int graph, const Span* inputs, const Span* outputs) {{
  return {p}_npu(graph, reinterpret_cast<const {p}_buffer*>(inputs), reinterpret_cast<const {p}_buffer*>(outputs));
}}
)";

std::string scale_macros(const std::string& start, const compiler::PhysicalEntry& tensor) {
  if (!tensor.scale) return "";
  return fmt::format("#define {0}_SCALE {1:#.9g}f\n#define {0}_ZERO_POINT ({2})\n", start, *tensor.scale,
                     tensor.zero_point);
}

std::string tensor_macros(const std::string& start, const std::vector<compiler::PhysicalEntry>& tensors) {
  std::string text = fmt::format("#define {}_COUNT {}\n", start, tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    const compiler::PhysicalEntry& tensor = tensors[i];
    const std::string own = fmt::format("{}_{}", start, i);
    const Ints shape = tensor.fixed_shape();
    text += fmt::format("#define {0}_BYTES {1}  // {2}: {3}\n#define {0}_SHAPE {{{4}}}\n{5}", own,
                        element_count(shape) * size_of(tensor.dtype), quote(tensor.name), name_of(tensor.dtype),
                        fmt::join(shape, ", "), scale_macros(own, tensor));
  }
  return text;
}

}  // namespace

native::SourceAdditions firmware_api(const std::string& prefix, const compiler::Contract& contract) {
  std::string upper = prefix;
  std::ranges::transform(upper, upper.begin(), [](unsigned char letter) { return std::toupper(letter); });
  std::string macros;
  for (size_t index = 0; index < contract.graphs.size(); ++index) {
    const std::string start = fmt::format("{}_GRAPH_{}", upper, index);
    macros += tensor_macros(start + "_INPUT", contract.graphs[index].inputs) +
              tensor_macros(start + "_OUTPUT", contract.graphs[index].outputs);
  }
  for (size_t i = 0; i < contract.outputs.size(); ++i)
    macros += scale_macros(fmt::format("{}_OUTPUT_{}", upper, i), contract.outputs[i].physical);
  return {fmt::format(fmt::runtime(kDefinitions), fmt::arg("p", prefix)),
          fmt::format(fmt::runtime(kDeclarations), fmt::arg("p", prefix), fmt::arg("P", upper),
                      fmt::arg("count", contract.graphs.size()), fmt::arg("macros", macros))};
}

}  // namespace ingot::tosa
