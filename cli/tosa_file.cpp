#include "cli/tosa_file.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "cli/log.h"
#include "cli/routes.h"
#include "core/base/file.h"
#include "core/ops/ops.h"
#include "core/support/fail.h"
#include "core/support/hash.h"
#include "core/support/text.h"
#include "core/tosa/packing.h"
#include "frontends/tosa/import.h"

namespace ingot::cli {
namespace {

std::string contract_path(const std::string& path) { return path + ".json"; }
std::string hash_of(std::string_view bytes) { return Hasher().add(bytes).hex(); }

void describe_ports(Json& entries, const std::vector<tosa::Port>& ports) {
  for (size_t i = 0; i < ports.size(); ++i) {
    const tosa::Port& port = ports[i];
    Json& physical = entries[i]["physical"];
    physical = {{"name", port.physical_name}, {"dtype", name_of(port.physical_dtype)}, {"shape", port.physical_shape}};
    if (!port.perm.empty()) physical["perm"] = port.perm;
    if (port.scale) physical.update({{"scale", *port.scale}, {"zero_point", port.zero_point}});
    if (size_of(port.physical_dtype) > 1) entries[i].erase("least_span");
    if (port.valid_range) entries[i]["valid_range"] = to_json(*port.valid_range);
  }
}

void unpack(tosa::Block& block, const Json& outputs) {
  Ints offsets;
  std::vector<Ints> shapes;
  for (const Json& port : outputs) {
    offsets.push_back(port.at("physical").at("offset"));
    shapes.push_back(port.at("physical").at("shape"));
  }
  tosa::unpack_outputs(block, offsets, shapes);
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
    port.calibrated_range = range_in(entry, "calibrated_range");
    port.valid_range = range_in(entry, "valid_range");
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
  /// With an output for each of the contract's, where the file packs them.
  tosa::Blocks unpacked;
  tosa::Ports ports;

  explicit TosaFile(const std::string& path) : file(std::make_shared<MappedFile>(path)) {
    blocks = in_context(path, [&] { return tosa::read(file->bytes(), file); });
    const std::string beside = contract_path(path);
    contract = contract_beside(path);
    if (contract.is_null()) return;
    try {
      in_context(beside, [&] {
        if (const std::string hash = hash_of(file->bytes()); contract.at("hashes").value("artifact", hash) != hash) {
          invalid(
              "this is the contract of another TOSA file; compile again, or remove it to use the graph's own tensors");
        }
        unpacked = blocks;
        tosa::Block& main = unpacked[0];
        if (is_packed(contract)) unpack(main, contract["outputs"]);
        ports = {parse_ports(contract.at("inputs"), main, main.inputs),
                 parse_ports(contract.at("outputs"), main, main.outputs),
                 contract.value(Json::json_pointer("/route/selection/precision"), "") == "f16"};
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
    return {with_ports ? tosa::import_graph(unpacked, &ports) : tosa::import_graph(blocks),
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
  describe_ports(contract["inputs"], ports.inputs);
  describe_ports(contract["outputs"], ports.outputs);
}

void write_tosa_file(const std::string& path, std::string_view bytes, const Json& contract) {
  OutputFile graph(path);
  OutputFile beside(contract_path(path));
  graph.write(bytes);
  beside.write(to_text(contract));
  commit_together({&graph, &beside});
}

Json contract_beside(const std::string& path) {
  const std::string beside = contract_path(path);
  return std::filesystem::exists(beside) ? parse_contract(beside, MappedFile(beside).bytes()) : Json();
}

TosaImport import_tosa_file(const std::string& path, const ImportOptions& options, bool infer_only) {
  if (!options.dims.empty() || !options.input_shapes.empty() || !options.constants.empty() ||
      !options.outputs.empty()) {
    invalid("{} is a TOSA graph; --dim, --input-shape, --const and --outputs are for other models", path);
  }
  const TosaFile file(path);
  const Json::json_pointer chosen("/route/selection/infer_only");
  bool is_bare = infer_only || (file.contract.contains(chosen) && file.contract[chosen] == true);
  if (!is_bare && file.is_fed_directly(options)) {
    log_info("the inputs have the graph's own types, so the outputs do too");
    is_bare = true;
  }
  Imported imported = in_context(path, [&] { return file.import(!file.contract.is_null() && !is_bare); });
  imported.run_inputs = options.run_inputs;
  return {imported, is_bare, file.contract.is_null() || is_bare ? Json::array() : file.contract["inputs"]};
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
  Json contract = model_contract(path, imported);
  add_hashes(contract, imported.module, {}, "");
  const tosa::Features features = tosa::features_used(file.blocks);
  contract["target"] = (features & tosa::kProFp) != 0 ? "tosa-fp" : "tosa-bi";
  contract["route"]["needs"] = {{"tosa", "1.0"}, {"features", tosa::feature_names(features)}};
  add_tosa_graph(contract, file.file->bytes(), file.blocks);
  return contract;
}

}  // namespace ingot::cli
