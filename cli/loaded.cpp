#include "cli/loaded.h"

#include <algorithm>
#include <random>

#include "backends/cpu/runtime/thread_pool.h"
#include "backends/tape/tape.h"
#include "cli/build.h"
#include "cli/native_file.h"
#include "cli/routes.h"
#include "core/eval/value_ranges.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::cli {
namespace {

/// A made-up input's dynamic first axis is 1, and its others this, as far as their bounds allow.
constexpr int64_t kMadeUpLength = 128;
constexpr int64_t kMadeUpRows = 480, kMadeUpColumns = 640;

/// Floats are noise. Integers are ones, which are valid as indices and as masks.
Tensor made_up(DType dtype, const Ints& shape, const Range& range) {
  Tensor tensor(dtype, shape);
  std::mt19937 random(0);
  std::normal_distribution<double> normal;
  for (int64_t i = 0; i < tensor.count(); ++i)
    tensor.set_real(i, std::clamp(is_float(dtype) ? normal(random) : 1, range.low, range.high));
  return tensor;
}

Json input_entry(const Json& contract, const std::string& name) {
  for (const Json& port : contract.value("inputs", Json::array())) {
    if (port.is_object() && port.value("name", Json()) == name) return port;
  }
  return Json::object();
}

/// The model refuses what lies far outside its range. This is the opposite slip, as when only the samples were
/// scaled by 255: a whole tensor within two 8-bit steps, which becomes all but constant.
void refuse_collapsing(const Tensor& tensor, const std::string& name, const Json& entry) {
  constexpr int64_t kEnoughElements = 16;
  const std::optional<Range> calibrated = range_in(entry, "calibrated_range");
  const Json least_span = entry.value("least_span", Json());
  if (!calibrated || !least_span.is_number() || !is_float(tensor.dtype()) || tensor.count() < kEnoughElements) return;
  const Range seen = range_of(tensor);
  if (!(seen.high > seen.low) || seen.high - seen.low >= least_span.get<double>()) return;
  invalid(
      "input {} spans only {:.4g}..{:.4g}, which is next to nothing of {:.4g}..{:.4g}, the range that it was "
      "calibrated "
      "for; scale it as the samples were, or calibrate on samples like it",
      display(name), seen.low, seen.high, calibrated->low, calibrated->high);
}

void make_up_missing(const cpu::Plan& plan, const Json& contract, std::vector<cpu::NamedTensor>& given) {
  auto unnamed = std::ranges::count(given, "", &cpu::NamedTensor::name);
  auto next_unnamed = given.begin();
  std::map<cpu::Slot, int64_t> chosen;
  std::vector<const cpu::PortInfo*> missing;
  for (const cpu::PortInfo& port : plan.inputs) {
    auto found = std::ranges::find(given, port.name, &cpu::NamedTensor::name);
    if (found == given.end() && unnamed-- <= 0) {
      missing.push_back(&port);
      continue;
    }
    if (found == given.end())
      next_unnamed = (found = std::ranges::find(next_unnamed, given.end(), "", &cpu::NamedTensor::name)) + 1;
    for (int64_t axis = 0; axis < std::min(found->tensor.rank(), std::ssize(port.shape)); ++axis)
      chosen[port.shape[axis]] = found->tensor.shape()[axis];
  }
  for (const cpu::PortInfo* port : missing) {
    Ints shape;
    for (const cpu::Slot slot : port->shape) {
      const auto symbol = std::ranges::find(plan.symbols, slot, &cpu::SymbolInfo::slot);
      shape.push_back(symbol == plan.symbols.end() ? plan.sizes[slot].left
                                                   : chosen.emplace(slot, made_up_size(plan, *symbol)).first->second);
    }
    const Range range = range_in(input_entry(contract, port->name), "calibrated_range").value_or(range_of(port->dtype));
    given.push_back({port->name, made_up(port->dtype, shape, range)});
  }
}

std::vector<cpu::NamedTensor> read_inputs(const RunFlags& flags, const route::ImageRequest& image, bool are_some) {
  const auto read_image = [&](const std::string& path) {
    return in_context(path, [&] { return read_pixels(path, image); });
  };
  return cpu::read_inputs(flags.inputs, read_image, are_some);
}

/// A model that is compiled for one run takes an image of any size.
void admit_given_sizes(route::ImageRequest& image, const std::vector<cpu::NamedTensor>& given) {
  if (image.format.empty() || !image.size.empty() || !image.rows.empty() || !image.columns.empty()) return;
  int64_t longest = 0;
  for (const auto& [name, tensor] : given) {
    if (tensor.dtype() == DType::u8 && tensor.rank() > 1) longest = std::max(longest, std::ranges::max(tensor.shape()));
  }
  if (longest > route::kUsualLongestSide) image.rows = image.columns = {1, longest};
}

std::vector<cpu::NamedTensor> compile_in_memory(BuildFlags flags, const RunFlags& own, bool make_up_inputs,
                                                Loaded& loaded) {
  flags.target = "tape";
  route::Request request = route_request(flags);
  const std::vector<cpu::NamedTensor> inputs =
      read_inputs(own, flags.route.infer_only ? route::ImageRequest() : request.image, make_up_inputs);
  admit_given_sizes(request.image, inputs);
  const Source source = read_source(flags, request, {inputs, !make_up_inputs});
  PassManager passes;
  const Build built = build(flags, source, passes);
  if (!built.rejection.empty()) throw Error(Status::check_failed, flags.path + ": " + built.rejection);
  loaded.contract = built.contract;
  loaded.interpreter = cpu::Interpreter::in_memory(built.compiled.value());
  std::vector<cpu::NamedTensor> unfrozen;
  for (const auto& [name, tensor] : source.imported.run_inputs) unfrozen.push_back({name, tensor});
  return unfrozen;
}

void open_artifact(const std::string& path, Loaded& loaded) {
  if (kind_of(path) == FileKind::tape) {
    tape::Tape tape = tape::load(path);
    loaded.contract = parse_contract(path, tape.contract);
    loaded.interpreter = std::move(tape.interpreter);
    return;
  }
  const NativeArtifact artifact = read_executable(path);
  loaded.contract = artifact.contract;
  loaded.plan = artifact.plan.value_or(cpu::Plan());
}

}  // namespace

Strings names_of(const std::vector<cpu::PortInfo>& ports) {
  Strings names;
  for (const cpu::PortInfo& port : ports) names.push_back(port.name);
  return names;
}

int64_t made_up_size(const cpu::Plan& plan, const cpu::SymbolInfo& symbol) {
  int64_t wish = symbol.min;
  for (const cpu::PortInfo& port : plan.inputs) {
    if (std::ranges::count(port.shape, symbol.slot) > 0)
      wish = port.shape[0] == symbol.slot && port.shape.size() > 1 ? 1 : kMadeUpLength;
  }
  if (symbol.name == route::kImageRows) wish = kMadeUpRows;
  if (symbol.name == route::kImageColumns) wish = kMadeUpColumns;
  return std::max(std::min(wish, symbol.max), symbol.min);
}

void require_same_route(const BuildFlags& flags, const Json& contract) {
  const route::Request own = in_context(flags.path, [&] { return request_in(contract); });
  if (flags.route.infer_only) {
    if (own != route::Request())
      invalid("{} has its stages compiled in; compile it with --infer-only to leave them out", flags.path);
    return;
  }
  route::Request asked = route_request(flags);
  if (asked == route::Request()) return;
  asked.image.rows = own.image.rows;
  asked.image.columns = own.image.columns;
  if (asked == own) return;
  const Json changes = Json::diff(request_to_json(own), request_to_json(asked));
  invalid("{} was compiled with another route, which differs in {}; compile it again with these settings", flags.path,
          changes.at(0).at("path").get<std::string>().substr(1));
}

Loaded load(const BuildFlags& flags, const RunFlags& own, bool make_up_inputs) {
  const FileKind kind = kind_of(flags.path);
  Loaded loaded;
  std::vector<cpu::NamedTensor> given;
  if (kind == FileKind::tape || kind == FileKind::native) {
    open_artifact(flags.path, loaded);
    require_same_route(flags, loaded.contract);
    given = read_inputs(own, request_in(loaded.contract).image, make_up_inputs);
  } else {
    given = compile_in_memory(flags, own, make_up_inputs, loaded);
  }
  if (loaded.interpreter) loaded.plan = loaded.interpreter->plan();
  if (make_up_inputs) make_up_missing(loaded.plan, loaded.contract, given);
  loaded.inputs = in_context(flags.path, [&] { return cpu::match_inputs(given, names_of(loaded.plan.inputs)); });
  for (size_t i = 0; i < loaded.inputs.size() && !make_up_inputs; ++i) {
    const std::string& name = loaded.plan.inputs[i].name;
    in_context(flags.path, [&] { refuse_collapsing(loaded.inputs[i], name, input_entry(loaded.contract, name)); });
  }
  loaded.threads = own.threads > 0 ? static_cast<int>(own.threads) : cpu::available_threads();
  return loaded;
}

}  // namespace ingot::cli
