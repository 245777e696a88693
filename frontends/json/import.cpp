#include <algorithm>

#include "core/ir/symbols.h"
#include "core/ir/verifier.h"
#include "core/support/fail.h"
#include "core/support/suggest.h"
#include "core/support/text.h"
#include "frontends/json/model.h"
#include "frontends/json/nodes.h"

namespace ingot::json {
namespace {

const std::vector<Item>& members_of(const Item& object, std::string_view key) {
  static const std::vector<Item> none;
  const Item* found = object.find(key);
  return found != nullptr ? found->members() : none;
}

Interval declared_bounds(const Item& entry) {
  if (entry.is(Item::Kind::integer)) return {entry.whole, entry.whole};
  if (!entry.is(Item::Kind::list) || entry.children.size() != 2) entry.expected("a size, or [least, most]");
  return {entry.children[0].integer(), entry.children[1].integer(entry.children[0].integer())};
}

/// Refuses a symbol that neither an input nor a node gives a value.
void require_symbols_set(const Graph& program) {
  std::set<std::string> set;
  std::set<std::string> read;
  const auto add = [](const Shape& sizes, std::set<std::string>& names) {
    for (const Dim& size : sizes) {
      for (const Atom* symbol : size.symbols()) names.insert(symbol->name);
    }
  };
  for (const Value& input : program.inputs) add(input.type.shape, set);
  for_each_node(program, [&](const Node& node) {
    for (const auto& [key, value] : node.attributes) {
      if (const Shape* sizes = std::get_if<Shape>(&value)) add(*sizes, key == "symbols" ? set : read);
    }
  });
  for (const std::string& name : read) {
    // Text generation sets these two. In a plain run they are 0.
    if (name == "past" || name == "skip") continue;
    if (!set.contains(name)) invalid("the dimension {} is in no input's shape, so nothing sets it", display(name));
  }
}

class Importer {
 public:
  Importer(const Item& root, const ImportOptions& options, const WeightReader& read_weights)
      : root_(root), options_(options), inputs_(members_of(root, "inputs")), weights_(root, options, read_weights) {}

  Imported run() {
    for (const Item& entry : members_of(root_, "dims")) declared_[entry.key] = declared_bounds(entry);
    for (const Item& entry : members_of(root_, "let")) {
      const Number number = scope_.number(entry);
      if (declared_.contains(entry.key)) entry.refuse("the name " + display(entry.key) + " is a dimension's already");
      scope_.numbers[entry.key] = number;
    }
    in_context(*root_.file, [&] { match_given(); });
    for (const Item& input : inputs_) input.blame([&] { learn_sizes(input); }, "input " + display(input.key));
    for (const Item& input : inputs_) input.blame([&] { declare(input); }, "input " + display(input.key));
    in_context(*root_.file, [&] { define_other_dims(); });

    NodeReader nodes(root_.find("blocks"));
    nodes.named = scope_.values;
    nodes.read(root_.at("nodes"), scope_);
    imported_.module = finish(nodes.named);
    in_context(*root_.file, [&] { require_symbols_set(*imported_.module.program); });
    verify(imported_.module);
    if (const Item* name = root_.find("vocabulary")) {
      name->blame([&] {
        imported_.module.vocabulary = std::make_shared<std::string>(weights_.at(name->text())->load().bytes());
      });
    }
    imported_.source_nodes = nodes.count();
    imported_.warnings = table_.warnings;
    imported_.files = weights_.files;
    return std::move(imported_);
  }

 private:
  void require_input(const std::string& name) const {
    Names names;
    for (const Item& input : inputs_) names.push_back(input.key);
    if (std::ranges::count(names, name) == 0)
      invalid("no input is named {}; the inputs are: {}", display(name), join(names));
  }

  void match_given() {
    given_ = options_.constants;
    for (const auto& [name, tensor] : given_) require_input(name);
    for (const auto& [name, shape] : options_.input_shapes) require_input(name);
    for (const NamedTensor& given : options_.run_inputs) {
      if (given.name.empty()) continue;
      require_input(given.name);
      if (!given_.emplace(given.name, given.plain()).second) invalid("input {} is given twice", display(given.name));
    }
    for (const NamedTensor& given : options_.run_inputs) {
      if (!given.name.empty()) continue;
      const auto open = std::ranges::find_if(inputs_, [&](const Item& input) { return !given_.contains(input.key); });
      if (open == inputs_.end()) invalid("too many inputs are given; the model has {}", inputs_.size());
      given_[open->key] = given.plain();
    }
  }

  /// The input's type as the file writes it, with a placeholder symbol for each named dimension.
  [[nodiscard]] Type written_type(const Item& input) const {
    Type type = parse_type(input.text(), [&](const std::string& name, size_t) {
      const bool is_number = scope_.find_number(name) != nullptr && !dims_.contains(name);
      return is_number ? scope_.named_size(name) : Dim::symbol(name, {0, kMaxTensorElements});
    });
    for (const Dim& size : type.shape) {
      if (!size.is_static() && size.symbol_name() == nullptr)
        invalid("each size of an input is a number or one name, and {} is neither", size.text());
    }
    return type;
  }

  void learn_sizes(const Item& input) {
    const Type type = written_type(input);
    const auto tensor = given_.find(input.key);
    const auto fixed = options_.input_shapes.find(input.key);
    if (tensor == given_.end() && fixed == options_.input_shapes.end()) return;
    const ShapeBounds shape = tensor != given_.end() ? exactly(tensor->second.shape()) : fixed->second;
    const auto agrees = [&](const Dim& written, Interval size) {
      if (size == kAnySize) return true;
      return size ==
             (written.is_static() ? written.bounds() : sizes_.emplace(*written.symbol_name(), size).first->second);
    };
    if (!std::ranges::equal(type.shape, shape, agrees) ||
        (tensor != given_.end() && tensor->second.dtype() != type.dtype))
      invalid("expected {}, found {}", type.text(), tensor != given_.end() ? describe(tensor->second) : to_text(shape));
  }

  /// Flags may narrow the file's bounds but not widen them: its nodes may have been simplified under those.
  Dim dimension(const std::string& name, const DeclaredInput* input = nullptr, size_t axis = 0) {
    if (const auto known = dims_.find(name); known != dims_.end()) return known->second;
    const auto declared = declared_.find(name);
    // An alias follows what the user says of its dimension.
    if (const std::string own = declared_name(name);
        own != name && !sizes_.contains(name) && dims_.contains(own) && !is_unbounded(dims_.at(own))) {
      scope_.numbers[name] = dims_.at(own);
      return dims_[name] = dims_.at(own);
    }
    if (const auto size = sizes_.find(name); size != sizes_.end()) table_.learn(name, size->second);
    const bool is_open = !table_.chosen(name);
    const bool must_fix = input != nullptr && options_.static_shapes;
    Dim dim;
    if (is_open && declared != declared_.end() && (!must_fix || declared->second.min == declared->second.max)) {
      dim = Dim::symbol(name, declared->second);
    } else {
      dim = input != nullptr ? table_.of_input(name, *input, axis) : table_.chosen(name).value_or(0);
    }
    if (declared != declared_.end()) {
      const auto [least, most] = declared->second;
      if (dim.bounds().min < least || dim.bounds().max > most)
        invalid("{} must be within {}..{}, as \"dims\" says", display(name), least, most);
    }
    scope_.numbers[name] = dim;
    return dims_[name] = dim;
  }

  void declare(const Item& input) {
    Type type = written_type(input);
    DeclaredInput written{input.key, static_cast<size_t>(&input - inputs_.data())};
    for (const Dim& size : type.shape) written.shape.push_back(size.is_static() ? size.value() : -1);
    for (size_t axis = 0; axis < type.shape.size(); ++axis) {
      if (Dim& size = type.shape[axis]; !size.is_static()) size = dimension(*size.symbol_name(), &written, axis);
    }
    const auto tensor = given_.find(input.key);
    if (options_.constants.contains(input.key))
      return scope_.define(input, input.key, builder_.constant(Binding::of(tensor->second), input.key));
    if (tensor != given_.end()) {
      imported_.run_inputs.push_back({input.key, tensor->second});
    } else if (!options_.run_inputs.empty() && options_.run_inputs_are_all) {
      invalid("it is missing; give it with --input {}=FILE", display(input.key));
    }
    scope_.define(input, input.key, builder_.input(input.key, type));
  }

  void define_other_dims() {
    for (const auto& [name, bounds] : declared_) dimension(name);
    Names known;
    for (const auto& [name, dim] : dims_) known.push_back(name);
    for (const auto& [name, bounds] : options_.dims) {
      if (!dims_.contains(name))
        invalid("--dim {}: the model has no such dimension{}", display(name), suggestion(name, known));
    }
    if (!inputs_.empty()) scope_.previous = scope_.values.at(inputs_[0].key);
  }

  Module finish(const std::map<std::string, Val>& named) {
    Vals results;
    Names names;
    const auto add = [&](const std::string& name, const std::string& value) {
      if (!named.contains(value)) {
        Names known;
        for (const auto& entry : named) known.push_back(entry.first);
        invalid("no value is named {}{}", display(value), suggestion(value, known));
      }
      names.push_back(name);
      results.push_back(named.at(value));
    };
    for (const char* key : {"outputs", "taps"}) {
      if (root_.find(key) == nullptr && key == std::string_view("taps")) continue;
      for (const Item* entry : root_.at(key).one_or_more()) {
        if (!entry->is(Item::Kind::object)) entry->blame([&] { add(entry->text(), entry->text()); });
        for (const Item& member : entry->children) member.blame([&] { add(member.key, member.text()); });
      }
    }
    if (results.empty()) root_.at("outputs").refuse("the model has no outputs");
    if (options_.outputs.empty()) return builder_.finish(results, names);
    const Names own = names;
    for (const std::string& name : options_.outputs) {
      const auto output = std::ranges::find(own, name);
      if (output != own.end()) results.push_back(results[output - own.begin()]);
      if (output == own.end()) in_context(*root_.file + ": --outputs", [&] { add(name, name); });
    }
    return builder_.finish({results.begin() + std::ssize(own), results.end()}, options_.outputs);
  }

  const Item& root_;
  const ImportOptions& options_;
  const std::vector<Item>& inputs_;
  Builder builder_;
  Weights weights_;
  Scope scope_{builder_, weights_};
  SymbolTable table_{options_};
  Symbols declared_;
  std::map<std::string, Tensor> given_;
  Symbols sizes_;  // the dimensions that input tensors and --input-shape bound
  std::map<std::string, Dim> dims_;
  Imported imported_;
};

}  // namespace

Imported import_file(const std::string& path, const ImportOptions& options, const WeightReader& read_weights) {
  const Item root = parse_file(path);
  if (root.find("nodes") == nullptr && root.find("inputs") == nullptr)
    root.refuse("this is not a model: it has no \"nodes\"");
  if (root.find("hashes") != nullptr) root.refuse("this is an artifact's contract, not a model; name the artifact");
  check_format(root, kModelFormat, "model");
  root.allow_only({"$schema", "format", "description", "let", "dims", "inputs", "weights", "tensors", "vocabulary",
                   "blocks", "nodes", "outputs", "taps"});
  return Importer(root, options, read_weights).run();
}

}  // namespace ingot::json
