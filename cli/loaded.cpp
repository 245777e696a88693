#include "cli/loaded.h"

#include <algorithm>
#include <random>

#include "backends/tape/tape.h"
#include "cli/driver.h"
#include "cli/flags.h"

namespace ingot::cli {
namespace {

/// A made-up input's dynamic first axis is 1, and its others this, as far as their bounds allow.
constexpr int64_t kMadeUpLength = 128;

/// Floats are noise. Integers are ones, which are valid as indices and as masks.
Tensor made_up(DType dtype, const Ints& shape) {
  Tensor tensor(dtype, shape);
  std::mt19937 random(0);
  std::normal_distribution<double> normal;
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set_real(i, is_float(dtype) ? normal(random) : 1);
  return tensor;
}

void make_up_missing(const cpu::Plan& plan, std::vector<cpu::NamedTensor>& given) {
  auto unnamed = std::ranges::count(given, "", &cpu::NamedTensor::name);
  std::map<cpu::Slot, int64_t> chosen;
  std::vector<const cpu::PortInfo*> missing;
  for (const cpu::PortInfo& port : plan.inputs) {
    const auto found = std::ranges::find(given, port.name, &cpu::NamedTensor::name);
    if (found == given.end() && unnamed-- <= 0) missing.push_back(&port);
    for (int64_t axis = 0; found != given.end() && axis < std::min(found->tensor.rank(), std::ssize(port.shape));
         ++axis) {
      chosen[port.shape[axis]] = found->tensor.shape()[axis];
    }
  }
  for (const cpu::PortInfo* port : missing) {
    Ints shape;
    for (const cpu::Slot slot : port->shape) {
      const auto symbol = std::ranges::find(plan.symbols, slot, &cpu::SymbolInfo::slot);
      const int64_t wish = shape.empty() && port->shape.size() > 1 ? 1 : kMadeUpLength;
      shape.push_back(symbol == plan.symbols.end()
                          ? plan.sizes[slot].left
                          : chosen.emplace(slot, std::max(std::min(wish, symbol->max), symbol->min)).first->second);
    }
    given.push_back({port->name, made_up(port->dtype, shape)});
  }
}

}  // namespace

Strings names_of(const std::vector<cpu::PortInfo>& ports) {
  Strings names;
  for (const cpu::PortInfo& port : ports) names.push_back(port.name);
  return names;
}

Loaded load(const RunFlags& flags, bool make_up_inputs) {
  const FileKind kind = kind_of(flags.path);
  std::vector<cpu::NamedTensor> given = cpu::read_inputs(flags.inputs);
  Loaded loaded;
  if (kind == FileKind::tape) {
    refuse_model_flags(flags.model, flags.path);
    loaded.interpreter = tape::load(flags.path).interpreter;
  } else {
    ImportOptions options = import_options(flags.model);
    options.run_inputs_are_all = !make_up_inputs;
    const Imported imported = import_for_run(flags.path, options, given, flags.model.weights);
    given.clear();
    for (const auto& [name, tensor] : imported.run_inputs) given.push_back({name, tensor});
    PassManager passes;
    loaded.interpreter = cpu::Interpreter::in_memory(compile_for_cpu(flags.path, imported.module, passes));
  }
  const cpu::Plan& plan = loaded.interpreter->plan();
  if (make_up_inputs) make_up_missing(plan, given);
  loaded.inputs = in_context(flags.path, [&] { return cpu::match_inputs(given, names_of(plan.inputs)); });
  loaded.threads = flags.threads > 0 ? flags.threads : cpu::available_threads();
  loaded.session = std::make_unique<cpu::Session>(*loaded.interpreter, loaded.threads);
  return loaded;
}

}  // namespace ingot::cli
