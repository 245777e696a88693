// One node to a line, in the program's order, with nothing left to defaults.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <unordered_map>

#include "core/json/document.h"
#include "core/ops/ops.h"
#include "core/support/fail.h"
#include "core/support/hash.h"
#include "core/support/text.h"
#include "frontends/json/attributes.h"
#include "frontends/json/model.h"
#include "frontends/json/safetensors.h"
#include "frontends/json/sizes.h"
#include "frontends/json/written.h"

namespace ingot::json {
namespace {

constexpr int64_t kMostInline = 16;

std::string list_text(const Names& items) { return "[" + join(items) + "]"; }
std::string member(const std::string& key, const std::string& value) { return quoted(key) + ": " + value; }

std::string lines_text(const Names& lines, std::string_view brackets, const std::string& indent) {
  if (lines.empty()) return std::string(brackets);
  return fmt::format("{0}\n{1}  {2}\n{1}{3}", brackets[0], indent, join(lines, ",\n  " + indent), brackets[1]);
}

/// JSON has no infinity, and reads "-0" as an integer.
template <class Real>
std::string real_text(Real value) {
  const std::string digits = fmt::format("{}", value);
  return !std::isfinite(value) ? quoted(digits) : digits == "-0" ? "-0.0" : digits;
}

/// Empty unless reading the text gives the same bits.
std::string values_text(const Tensor& tensor) {
  Names values;
  Tensor again(tensor.dtype(), tensor.shape());
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (!is_float(tensor.dtype())) {
      values.push_back(std::to_string(tensor.integer(i)));
      again.set_integer(i, tensor.integer(i));
      if (tensor.dtype() == DType::u64 && tensor.integer(i) < 0) return "";
      continue;
    }
    const double value = tensor.real(i);
    if (std::isnan(value)) return "";
    values.push_back(tensor.dtype() == DType::f32 ? real_text(static_cast<float>(value)) : real_text(value));
    again.set_real(i, std::isfinite(value) ? std::strtod(values.back().c_str(), nullptr) : value);
  }
  return again.bytes() == tensor.bytes() ? list_text(values) : "";
}

class Writer {
 public:
  explicit Writer(const Module& module) : module_(module) {}

  Bindings stored;

  std::string run(const std::string& weights_file) {
    const Graph& program = *module_.program;
    Names inputs;
    for (const Value& input : program.inputs) inputs.push_back(declaration(input, module_.input_names[inputs.size()]));
    const std::string nodes = nodes_text(program, "  ");
    Names outputs;
    const std::set distinct(module_.output_names.begin(), module_.output_names.end());
    const bool names_repeat = distinct.size() < program.outputs.size();
    for (const Value* output : program.outputs) {
      const std::string entry = member(module_.output_names[outputs.size()], names_.at(output));
      outputs.push_back(names_repeat ? "{" + entry + "}" : entry);
    }
    Names dims;
    for (const auto& [name, bounds] : symbols_) dims.push_back(member(name, to_text(Ints{bounds.min, bounds.max})));

    Names parts{member("format", std::to_string(kModelFormat))};
    if (module_.vocabulary) parts.push_back(member("vocabulary", quoted(store_vocabulary())));
    if (!stored.empty()) parts.push_back(member("weights", quoted(weights_file)));
    if (!dims.empty()) parts.push_back(member("dims", lines_text(dims, "{}", "  ")));
    parts.insert(parts.end(), {member("inputs", lines_text(inputs, "{}", "  ")), member("nodes", nodes),
                               member("outputs", lines_text(outputs, names_repeat ? "[]" : "{}", "  "))});
    return lines_text(parts, "{}", "") + "\n";
  }

 private:
  std::string store_vocabulary() {
    std::string name = "vocabulary";
    while (module_.bindings.contains(name)) name += '_';
    const std::string& bytes = *module_.vocabulary;
    stored[name] = Binding::of(Tensor(DType::u8, {std::ssize(bytes)}, bytes.data(), module_.vocabulary));
    return name;
  }

  /// As a JSON string.
  const std::string& name(const Value& value, const std::string& wish) {
    std::string free = quoted(wish);
    while (!taken_.insert(free).second) free = quoted(fmt::format("{}~{}", wish, ++suffixes_[wish]));
    return names_[&value] = free;
  }

  std::string declaration(const Value& value, const std::string& wish) {
    return name(value, wish) + ": " + quoted(type_text(value.type, symbols_));
  }

  [[nodiscard]] std::string references(const std::vector<const Value*>& values) const {
    Names names;
    for (const Value* value : values) names.push_back(names_.at(value));
    return list_text(names);
  }

  std::string size(const Dim& dim) { return dim.is_static() ? dim.text() : quoted(size_text(dim, symbols_)); }

  std::string value_text(const Attribute& value) {
    if (const auto* integer = std::get_if<int64_t>(&value)) return std::to_string(*integer);
    if (const auto* real = std::get_if<double>(&value)) return real_text(*real);
    if (const auto* text = std::get_if<std::string>(&value)) return quoted(*text);
    if (const auto* dtype = std::get_if<DType>(&value)) return quoted(name_of(*dtype));
    if (const auto* ints = std::get_if<Ints>(&value)) return to_text(*ints);
    Names sizes;
    for (const Dim& dim : std::get<Shape>(value)) sizes.push_back(size(dim));
    return list_text(sizes);
  }

  std::string attribute_text(const NamedAttribute& attribute) {
    const auto& [key, value] = attribute;
    const AttributeForm* form = form_of(key);
    if (form == nullptr) return "{" + member(std::string(kFormTags[value.index()]), value_text(value)) + "}";
    return form->form == Form::one_size ? size(std::get<Shape>(value)[0]) : value_text(value);
  }

  std::string region_text(const Graph& region, const std::string& indent) {
    Names inputs;
    for (const Value& input : region.inputs) inputs.push_back(declaration(input, "argument"));
    const std::string nodes = nodes_text(region, indent);
    return fmt::format(R"({{"inputs": {{{}}}, "nodes": {}, "outputs": {}}})", join(inputs), nodes,
                       references(region.outputs));
  }

  std::string node_text(const Node& node, const std::string& indent) {
    const bool is_constant = node.is(op::constant);
    const std::string op(node.op->name);
    Names regions;
    for (const auto& region : node.regions) regions.push_back(region_text(*region, indent));
    Names results;
    for (const Value& output : node.outputs)
      results.push_back(name(output, is_constant ? node.text("name") : node.sources.empty() ? op : node.sources[0]));
    Names sources;
    for (const std::string& source : node.sources) sources.push_back(quoted(source));

    Names parts;
    if (!results.empty()) parts.push_back(member("out", results.size() == 1 ? results[0] : list_text(results)));
    parts.push_back(member("op", quoted(op)));
    if (!node.inputs.empty()) parts.push_back(member("in", references(node.inputs)));
    for (const NamedAttribute& each : node.attributes) {
      const std::string text = attribute_text(each);
      if (!is_constant || each.name != "name" || text != results[0])
        parts.push_back(member(std::string(each.name), text));
    }
    if (is_constant) {
      const BindingPtr weight = module_.binding_of(node.output());
      const std::string values = product(weight->type.shape).value() <= kMostInline ? values_text(weight->load()) : "";
      values.empty() ? void(stored[node.text("name")] = weight) : parts.push_back(member("values", values));
    } else if (sources != results) {
      parts.push_back(member("from", list_text(sources)));
    }
    if (!regions.empty()) parts.push_back(member("regions", list_text(regions)));
    return "{" + join(parts) + "}";
  }

  std::string nodes_text(const Graph& graph, const std::string& indent) {
    Names lines;
    for (const auto& node : graph.nodes) lines.push_back(node_text(*node, indent + "  "));
    return lines_text(lines, "[]", indent);
  }

  const Module& module_;
  Symbols symbols_;
  std::unordered_map<const Value*, std::string> names_;
  std::set<std::string> taken_;
  std::map<std::string, int64_t> suffixes_;
};

constexpr std::string_view kSealStart = "  \"description\": \"Written by Ingot, with the checksum ";

/// Adds a checksum after the "format" line, so that a later compile can tell whether the file was edited.
std::string sealed(std::string text) {
  const std::string line = std::string(kSealStart) + Hasher().add(text).hex() + "\",\n";
  return text.insert(text.find(",\n") + 2, line);
}

std::string weights_name(const std::string& model_path) {
  return std::filesystem::path(weights_path(model_path)).filename();
}

}  // namespace

std::string weights_path(const std::string& model_path) {
  // Not MODEL.safetensors, which may well be the user's own checkpoint.
  return model_path + ".safetensors";
}

void write_model(const std::string& path, const Module& module) {
  Writer writer(module);
  OutputFile text(path);
  text.write(sealed(writer.run(weights_name(path))));
  if (writer.stored.empty()) return text.commit();
  OutputFile weights(weights_path(path));
  write_safetensors(weights, writer.stored);
  commit_together({&weights, &text});
}

bool is_as_written(const std::string& path) try {
  if (!file_start(path, 32).starts_with("{\n  \"format\": ")) return false;
  const std::string text(MappedFile(path).bytes());
  if (const size_t seal = text.find(kSealStart); seal != std::string::npos)
    return text == sealed(std::string(text).erase(seal, text.find('\n', seal) + 1 - seal));
  // Ingot 0.1 wrote no checksum. Its files are recognized by reading them and writing the same text again.
  return text == Writer(import_file(path, {}, read_safetensors).module).run(weights_name(path));
} catch (const Error&) {
  return false;
}

bool are_weights_as_written(const std::string& model_path) {
  const MappedFile file(weights_path(model_path));
  // Ingot's header is recognized by its spacing: other writers put no space in a shape, or also one after each colon.
  constexpr size_t kLength = sizeof(uint64_t);
  uint64_t length = 0;
  file.bytes().copy(reinterpret_cast<char*>(&length), kLength);
  const std::string_view header = file.bytes().substr(std::min(kLength, file.bytes().size()), length);
  if (header.find("\"__metadata__\"") != std::string_view::npos) return false;
  bool has_own_shape = false;
  bool has_any = false;
  constexpr std::string_view kShape = "\",\"shape\":[";
  for (size_t at = 0; (at = header.find(kShape, at)) != std::string_view::npos; has_any = true) {
    at += kShape.size();
    const std::string_view sizes = header.substr(at, header.find(']', at) - at);
    if (std::ranges::count(sizes, ',') != std::ranges::count(sizes, ' ')) return false;
    has_own_shape |= sizes.find(',') != std::string_view::npos;
  }
  // Shapes of rank 1 have no spacing to go by, so the model's own file decides then.
  return has_own_shape || (has_any && holds_data(model_path) && is_as_written(model_path));
}

}  // namespace ingot::json
