#include "cli/tosa_file.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "cli/log.h"
#include "core/base/file.h"
#include "core/ops/ops.h"
#include "core/support/fail.h"
#include "core/support/hash.h"
#include "core/support/text.h"
#include "frontends/tosa/import.h"

namespace ingot::cli {
namespace {

std::string contract_path(const std::string& path) { return path + ".json"; }
std::string hash_of(std::string_view bytes) { return Hasher().add(bytes).hex(); }

/// Returns the steps between the logical and the physical tensors, in the order of an input's.
Json describe_ports(Json& entries, const std::vector<tosa::Port>& ports, bool are_inputs) {
  std::vector<std::string> steps;
  const auto step = [&](const char* name, const auto& is_needed) {
    if (std::ranges::any_of(ports, is_needed)) steps.insert(are_inputs ? steps.end() : steps.begin(), name);
  };
  for (size_t i = 0; i < ports.size(); ++i) {
    const tosa::Port& port = ports[i];
    Json& physical = entries[i]["physical"];
    physical = {{"name", port.physical_name}, {"dtype", name_of(port.physical_dtype)}, {"shape", port.physical_shape}};
    if (!port.perm.empty()) physical["perm"] = port.perm;
    if (port.scale) physical.update({{"scale", *port.scale}, {"zero_point", port.zero_point}});
  }
  step("transpose", [](const tosa::Port& port) { return !port.perm.empty(); });
  step("reshape", [](const tosa::Port& port) { return port.shape.size() != port.physical_shape.size(); });
  step(are_inputs ? "quantize" : "dequantize", [](const tosa::Port& port) { return port.scale.has_value(); });
  step("cast", [](const tosa::Port& port) { return !port.scale && port.dtype != port.physical_dtype; });
  return steps;
}

std::vector<tosa::Port> parse_ports(const Json& entries, const tosa::Block& block, const std::vector<size_t>& slots) {
  if (entries.size() != slots.size())
    invalid("it lists {} tensors where the graph has {}", entries.size(), slots.size());
  std::vector<tosa::Port> ports;
  for (const Json& entry : entries) {
    const Json& physical = entry.at("physical");
    const auto* dtype = std::ranges::find(kDTypes, entry.at("dtype").get<std::string>(), &DTypeInfo::name);
    const tosa::Slot& slot = block.slots[slots[ports.size()]];
    tosa::Port port{entry.at("name"), static_cast<DType>(dtype - kDTypes), entry.at("shape").get<Ints>()};
    port.perm = physical.value("perm", Ints());
    port.zero_point = physical.value("zero_point", int64_t{0});
    if (physical.contains("scale")) port.scale = physical["scale"].get<double>();
    const bool is_order =
        port.perm.empty() || std::ranges::is_permutation(port.perm, axis_range(0, std::ssize(port.shape)));
    if (dtype == std::end(kDTypes) || !is_order || physical.at("dtype") != name_of(slot.dtype) ||
        physical.at("shape").get<Ints>() != slot.shape || element_count(port.shape) != element_count(slot.shape) ||
        port.scale.value_or(1) <= 0) {
      invalid("its entry for {} does not fit the graph's {}", display(port.name), slot.type_text());
    }
    ports.push_back(port);
  }
  return ports;
}

struct TosaFile {
  std::shared_ptr<MappedFile> file;
  tosa::Blocks blocks;
  Json contract;  // null if there is none
  tosa::Ports ports;

  explicit TosaFile(const std::string& path) : file(std::make_shared<MappedFile>(path)) {
    blocks = in_context(path, [&] { return tosa::read(file->bytes(), file); });
    const std::string beside = contract_path(path);
    if (!std::filesystem::exists(beside)) return;
    contract = parse_contract(beside, std::string(MappedFile(beside).bytes()));
    try {
      in_context(beside, [&] {
        if (const std::string hash = hash_of(file->bytes()); contract.at("hashes").value("artifact", hash) != hash) {
          invalid(
              "this is the contract of another TOSA file; compile again, or remove it to use the graph's own tensors");
        }
        ports = {parse_ports(contract.at("inputs"), blocks[0], blocks[0].inputs),
                 parse_ports(contract.at("outputs"), blocks[0], blocks[0].outputs)};
      });
    } catch (const Json::exception&) {
      invalid("{}: this contract is damaged", beside);
    }
  }

  /// Whether a given input has the type of the graph's tensor, where the model's is another.
  [[nodiscard]] bool is_fed_directly(const ImportOptions& options) const {
    for (size_t i = 0; i < ports.inputs.size(); ++i) {
      const tosa::Port& port = ports.inputs[i];
      const tosa::Slot& slot = blocks[0].slots[blocks[0].inputs[i]];
      for (size_t k = 0; k < options.run_inputs.size(); ++k) {
        const auto& [name, tensor] = options.run_inputs[k];
        const auto has = [&, &given = tensor](DType dtype, const Ints& shape) {
          return given.dtype() == dtype && given.shape() == shape;
        };
        if ((name.empty() ? k == i : name == slot.name) && has(slot.dtype, slot.shape) && !has(port.dtype, port.shape))
          return true;
      }
    }
    return false;
  }

  [[nodiscard]] Imported import(bool with_ports) const {
    const auto is_computed = [](const tosa::Operator& node) { return !node.inputs.empty(); };
    return {tosa::import_graph(blocks, with_ports ? &ports : nullptr),
            {},
            std::ranges::count_if(blocks[0].operators, is_computed)};
  }
};

}  // namespace

void add_tosa_graph(Json& contract, std::string_view bytes, const tosa::Blocks& blocks) {
  std::map<std::string_view, int64_t> kernels;
  int64_t instructions = 0;
  int64_t weight_bytes = 0;
  for (const tosa::Block& block : blocks) {
    for (const tosa::Operator& node : block.operators) {
      if (node.inputs.empty()) continue;
      ++kernels[tosa::name_of(node.op)];
      ++instructions;
    }
    for (const tosa::Slot& slot : block.slots)
      weight_bytes += slot.data ? (slot.data->count() * info(slot.dtype).bits + 7) / 8 : 0;
  }
  contract["hashes"]["artifact"] = hash_of(bytes);
  contract["stats"].update(
      {{"instructions", instructions}, {"arena_bytes", 0}, {"weight_bytes", weight_bytes}, {"kernels", kernels}});
}

void add_tosa_ports(Json& contract, const tosa::Ports& ports) {
  Json& route = contract["route"];
  route["pre_kernels"] = describe_ports(contract["inputs"], ports.inputs, true);
  route["post_kernels"] = describe_ports(contract["outputs"], ports.outputs, false);
  for (const tosa::Port& port : ports.outputs) route["output_topology"][port.physical_name] = port.name;
}

void write_tosa_file(const std::string& path, std::string_view bytes, const Json& contract) {
  if (std::filesystem::is_other(path)) return write_file(path, bytes);  // nothing belongs beside /dev/null
  OutputFile graph(path);
  OutputFile beside(contract_path(path));
  graph.write(bytes);
  beside.write(to_text(contract));
  commit_together({&graph, &beside});
}

Imported import_tosa_file(const std::string& path, const ImportOptions& options) {
  if (!options.dims.empty() || !options.input_shapes.empty() || !options.constants.empty() ||
      !options.outputs.empty()) {
    invalid("{} is a TOSA graph; --dim, --input-shape, --const and --outputs are for ONNX models", path);
  }
  const TosaFile file(path);
  const bool is_direct = file.is_fed_directly(options);
  if (is_direct) log_info("the inputs have the graph's own types, so the outputs do too");
  Imported imported = in_context(path, [&] { return file.import(!file.contract.is_null() && !is_direct); });
  imported.run_inputs = options.run_inputs;
  return imported;
}

void require_valid_tosa(const std::string& path, const tosa::Target& target) {
  std::vector<std::string> lines;
  for (const tosa::Violation& violation : tosa::validate(TosaFile(path).blocks, target))
    lines.push_back(violation.text());
  if (!lines.empty()) invalid("{}: the graph is not valid for this target:\n  {}", path, join(lines, "\n  "));
}

Json tosa_contract(const std::string& path) {
  const TosaFile file(path);
  const Imported imported = in_context(path, [&] { return file.import(false); });
  if (!file.contract.is_null()) return file.contract;
  Json contract = model_contract(path, imported, {});
  const tosa::Features features = tosa::features_used(file.blocks);
  contract["target"] = (features & tosa::kProFp) != 0 ? "tosa-fp" : "tosa-bi";
  contract["route"]["needs"] = {{"tosa", "1.0"}, {"features", tosa::feature_names(features)}};
  add_tosa_graph(contract, file.file->bytes(), file.blocks);
  return contract;
}

}  // namespace ingot::cli
