#include "frontends/tosa/file.h"

#include <algorithm>
#include <filesystem>

#include "core/compiler/contract_json.h"
#include "core/ops/ops.h"
#include "core/support/fail.h"
#include "core/support/hash.h"
#include "core/tosa/packing.h"
#include "frontends/tosa/import.h"

namespace ingot::tosa {
namespace {

void unpack_as_listed(Block& block, const compiler::PortEntries& outputs) {
  Ints offsets;
  std::vector<Ints> shapes;
  for (const compiler::PortEntry& port : outputs) {
    if (!port.physical.offset) invalid("it gives no offset for {}", display(port.name));
    offsets.push_back(*port.physical.offset);
    shapes.push_back(port.physical.fixed_shape());
  }
  unpack_outputs(block, offsets, shapes);
}

std::vector<Port> ports_from(const compiler::PortEntries& entries, const Block& block,
                             const std::vector<size_t>& slots) {
  if (entries.size() != slots.size())
    invalid("it lists {} tensors where the graph has {}", entries.size(), slots.size());
  std::vector<Port> ports;
  for (const compiler::PortEntry& entry : entries) {
    const compiler::PhysicalEntry& physical = entry.physical;
    const Slot& slot = block.slots[slots[ports.size()]];
    const Port port{.name = entry.name,
                    .dtype = entry.dtype,
                    .shape = entry.fixed_shape(),
                    .perm = physical.perm,
                    .scale = physical.scale,
                    .zero_point = physical.zero_point,
                    .calibrated_range = entry.calibrated_range,
                    .valid_range = entry.valid_range};
    const bool is_order =
        port.perm.empty() || std::ranges::is_permutation(port.perm, axis_range(0, std::ssize(port.shape)));
    if (!is_order || physical.dtype != slot.dtype || physical.fixed_shape() != slot.shape ||
        element_count(port.shape) != element_count(slot.shape) || port.scale.value_or(1) <= 0) {
      invalid("its entry for {} does not fit the graph's {}", display(port.name), slot.type_text());
    }
    ports.push_back(port);
  }
  return ports;
}

}  // namespace

std::string contract_path(const std::string& graph_path) { return graph_path + ".json"; }
std::string graph_hash(std::string_view bytes) { return Hasher().add(bytes).hex(); }

GraphFile::GraphFile(std::string path) : path_(std::move(path)), file_(std::make_shared<MappedFile>(path_)) {
  blocks_ = in_context(path_, [&] { return read(bytes(), file_); });
  const std::string beside = contract_path(path_);
  if (!std::filesystem::exists(beside)) return;
  contract_text_ = MappedFile(beside).bytes();
  const compiler::Contract& parsed = contract_.emplace(compiler::parse_contract(beside, contract_text_));
  in_context(beside, [&] { read_ports(parsed); });
}

void GraphFile::read_ports(const compiler::Contract& contract) {
  if (const std::string recorded = contract.hash("artifact"); !recorded.empty() && recorded != graph_hash(bytes()))
    invalid("this is the contract of another TOSA file; compile again, or remove it to use the graph's own tensors");
  unpacked_ = blocks_;
  Block& main = unpacked_[0];
  if (contract.has_packed_outputs()) unpack_as_listed(main, contract.outputs);
  ports_ = {ports_from(contract.inputs, main, main.inputs), ports_from(contract.outputs, main, main.outputs),
            contract.route.precision == "f16"};
}

bool GraphFile::is_fed_directly(const NamedTensors& inputs) const {
  for (size_t i = 0; i < ports_.inputs.size(); ++i) {
    const Port& port = ports_.inputs[i];
    const Slot& slot = blocks_[0].slots[blocks_[0].inputs[i]];
    for (size_t k = 0; k < inputs.size(); ++k) {
      const NamedTensor& given = inputs[k];
      const auto has = [&](DType dtype, const Ints& shape) {
        return given.tensor.dtype() == dtype && given.tensor.shape() == shape;
      };
      const bool is_for_port = given.name.empty() ? k == i : given.name == slot.name;
      if (is_for_port && has(slot.dtype, slot.shape) && !has(port.dtype, port.shape)) return true;
    }
  }
  return false;
}

Imported GraphFile::import(bool with_ports) const {
  const auto is_computed = [](const Operator& node) { return !node.inputs.empty(); };
  return {.module =
              in_context(path_, [&] { return with_ports ? import_graph(unpacked_, &ports_) : import_graph(blocks_); }),
          .source_nodes = std::ranges::count_if(blocks_[0].operators, is_computed)};
}

}  // namespace ingot::tosa
