#include "backends/cpu/plan/plan_builder.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/plan/memory.h"
#include "core/support/fail.h"

namespace ingot::cpu {
namespace {

/// Multiplies the axes' upper bounds, which gives less than the upper bound of their expanded product.
int64_t most_bytes(const Type& type) {
  int64_t bytes = size_of(type.dtype);
  for (const Dim& dim : type.shape) {
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(dim.bounds().max, 0), &bytes) || bytes > kMaxArenaBytes) {
      too_large("a tensor of " + type.text());
    }
  }
  return bytes;
}

}  // namespace

PlanBuilder::PlanBuilder(AssumedSizes assumed) : assumed_(std::move(assumed)) {
  slot(0);  // so that a slot left at 0 means zero
}

Slot PlanBuilder::add_size(Size::Kind kind, int64_t left, int64_t right) {
  const auto [known, is_new] = known_sizes_.try_emplace({kind, left, right}, std::ssize(plan_.sizes));
  if (is_new) plan_.sizes.push_back({kind, left, right});
  return known->second;
}

Slot PlanBuilder::atom_slot(const Atom& atom) {
  if (atom.kind == Atom::Kind::symbol) {
    const auto [known, is_new] = symbol_indices_.try_emplace(atom.name, std::ssize(plan_.symbols));
    if (is_new)
      plan_.symbols.push_back(
          {atom.name, add_size(Size::Kind::symbol, known->second), atom.bounds.min, atom.bounds.max});
    return plan_.symbols[known->second].slot;
  }
  const Slot left = slot(atom.left);
  const Slot right = slot(atom.right);
  return add_size(atom.kind == Atom::Kind::floor_div ? Size::Kind::floor_div
                  : atom.kind == Atom::Kind::min     ? Size::Kind::min
                  : atom.kind == Atom::Kind::max     ? Size::Kind::max
                                                     : Size::Kind::broadcast,
                  left, right);
}

Slot PlanBuilder::slot(const Dim& dim) {
  if (const auto known = known_dims_.find(dim); known != known_dims_.end()) return known->second;
  std::optional<Slot> sum;
  if (dim.constant() != 0 || dim.is_static()) sum = add_size(Size::Kind::constant, dim.constant());
  for (const Term& term : dim.terms()) {
    Slot part = atom_slot(*term.factors[0]);
    for (size_t i = 1; i < term.factors.size(); ++i)
      part = add_size(Size::Kind::mul, part, atom_slot(*term.factors[i]));
    if (term.coefficient != 1) part = add_size(Size::Kind::mul, part, slot(term.coefficient));
    sum = sum ? add_size(Size::Kind::add, *sum, part) : part;
  }
  return known_dims_[dim] = sum.value_or(0);
}

Slots PlanBuilder::slots(const Shape& dims) {
  Slots result;
  for (const Dim& dim : dims) result.push_back(slot(dim));
  return result;
}

int64_t PlanBuilder::symbol_index(const Dim& symbol) {
  if (symbol.symbol_name() == nullptr) bug("{} is not a symbol", symbol.text());
  slot(symbol);
  return symbol_indices_.at(*symbol.symbol_name());
}

int64_t PlanBuilder::assumed_bytes(const Type& type) {
  constexpr double kMostAssumed = 0x1p32;
  auto bytes = static_cast<double>(size_of(type.dtype));
  for (const Dim& dim : type.shape) {
    bytes *= static_cast<double>(std::max<int64_t>(assumed_.of(dim), 1));
    for (const Atom* symbol : dim.symbols()) {
      if (symbol->bounds.max >= kNoBound) assumed_sizes_[declared_name(symbol->name)] = assumed_.of(*symbol);
    }
  }
  return static_cast<int64_t>(std::min(bytes, kMostAssumed));
}

View PlanBuilder::declare(const Type& type) {
  const bool varies = !is_static(type.shape);
  const int64_t bytes =
      is_unbounded(type.shape) ? assumed_bytes(type) : std::max<int64_t>(most_bytes(type), varies ? 1 : 0);
  const int64_t slack = type.dtype == DType::u8 ? kByteTensorSlack : 0;
  plan_.buffers.push_back({.bytes = round_up(bytes + slack, kCacheLine), .grows = varies});
  return View::dense(buffer_count() - 1, type);
}

void PlanBuilder::require_room(int64_t buffer, const Type& type) {
  if (plan_.buffers[buffer].grows) blocks_.back().needs.emplace_back(buffer, type);
}

View PlanBuilder::allocate(const Type& type) {
  View view = declare(type);
  require_room(view.buffer, type);
  return view;
}

View PlanBuilder::allocate_state(const Type& type) {
  state_.push_back(buffer_count());
  return allocate(type);
}

void PlanBuilder::add_vocabulary(const std::shared_ptr<const std::string>& vocabulary) {
  plan_.vocabulary =
      add_weight(Layout::plain, std::ssize(*vocabulary), [vocabulary](const ByteSink& sink) { sink(*vocabulary); });
}

int64_t PlanBuilder::add_weight(Layout layout, int64_t bytes, std::function<void(const ByteSink&)> write) {
  plan_.buffers.push_back({.is_weight = true, .offset = plan_.weight_bytes, .bytes = bytes, .layout = layout});
  weights_.emplace_back(plan_.weight_bytes, std::move(write));
  plan_.weight_bytes += round_up(bytes, kCacheLine);
  return buffer_count() - 1;
}

void PlanBuilder::allow_in_place(const View& result, const View& source) {
  if (is_weight(source) || !source.is_dense() || source.offset != 0 || !result.is_dense() || result.offset != 0) return;
  if (size_of(result.dtype) != size_of(source.dtype) || product(result.shape) != product(source.shape)) return;
  in_place_.push_back({position(), result.buffer, source.buffer});
}

Location PlanBuilder::locate(const View& view) { return {view.buffer, slot(view.offset * size_of(view.dtype))}; }

PortInfo PlanBuilder::port(const std::string& name, const View& view) {
  return {name, view.dtype, slots(view.shape), view.buffer};
}

Instruction& PlanBuilder::add_call(Kernel kernel, const Shape& params, const std::vector<View>& operands,
                                   const ProgramViews& program) {
  if (operands.size() != info(kernel).operands.size())
    bug("{} was given {} operands", info(kernel).name, operands.size());
  Instruction& call = instruction(control(Action::call, params, {}, operands));
  call.kernel = kernel;
  call.program.steps = program.steps;
  for (const View& stream : program.streams) call.program.streams.push_back({locate(stream), slots(stream.strides)});
  if (!program.streams.empty())
    call.program.outer_extents = slots({program.streams[0].shape.begin(), program.streams[0].shape.end() - 2});
  return call;
}

int64_t PlanBuilder::control(Action action, const Shape& params, const Shape& symbols,
                             const std::vector<View>& operands) {
  Instruction added{.action = action, .params = slots(params), .sources = sources};
  for (const Dim& symbol : symbols) added.symbols.push_back(symbol_index(symbol));
  for (const View& operand : operands) added.operands.push_back(locate(operand));
  plan_.instructions.push_back(std::move(added));
  if (action != Action::call && action != Action::guard) label();
  return position() - 1;
}

Instruction PlanBuilder::take_back_call() {
  Instruction last = std::move(plan_.instructions.back());
  plan_.instructions.pop_back();
  return last;
}

int64_t PlanBuilder::label() {
  blocks_.push_back({position()});
  return position();
}

}  // namespace ingot::cpu
