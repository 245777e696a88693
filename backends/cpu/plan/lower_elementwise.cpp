#include <algorithm>

#include "backends/cpu/plan/merge_programs.h"
#include "backends/cpu/plan/planner.h"

namespace ingot::cpu {
namespace {

/// Shorter rows than this leave most of a vector empty.
constexpr int64_t kShortRow = 8;
/// The side of a tile when one stream walks rows and another walks columns.
constexpr int64_t kTransposeBlock = 64;
/// About how many elements of the result lie between the first and the last that an item writes.
constexpr int64_t kItemSpan = 4 * kItemElements;

void move_axis_to(std::vector<View>& views, int64_t from, int64_t to) {
  Ints perm = axis_range(0, std::ssize(views[0].shape));
  perm.erase(perm.begin() + from);
  perm.insert(perm.begin() + to, from);
  for (View& view : views) view = view.transposed(perm);
}

/// Puts a long axis last, and before it the axis along which a transposed stream is contiguous.
/// Returns whether there is such a stream.
bool order_axes(std::vector<View>& views) {
  const Shape& shape = views[0].shape;
  const int64_t last = std::ssize(shape) - 1;
  if (shape[last].bounds().max < kShortRow) {
    for (int64_t axis = last - 1; axis >= 0; --axis) {
      if (shape[axis].bounds().max < 2 * kShortRow) continue;
      move_axis_to(views, axis, last);
      break;
    }
  }
  for (const View& view : views) {
    const int64_t contiguous = std::ranges::find(view.strides, 1) - view.strides.begin();
    if (view.strides[last] == 0 || view.strides[last] == 1 || contiguous > last) continue;
    move_axis_to(views, contiguous, last - 1);
    return true;
  }
  return false;
}

/// Whether a program would read the stream one element at a time, where a copy can transpose whole vectors.
bool is_better_transposed(const Planner& planner, const View& stream, const View& result) {
  if (size_of(stream.dtype) != 4 && size_of(stream.dtype) != 1) return false;
  std::vector<View> views{stream, result};
  merge_axes(views);
  const Shape& strides = views[0].strides;
  return strides.size() > 1 && strides.back() != 1 && views[1].strides.back() == 1 &&
         std::ranges::count(strides, 1) > 0 && std::ranges::count(strides, 0) == 0 &&
         planner.typical.of(product(stream.shape)) >= kItemElements;
}

std::optional<ProgramViews> joined_to_last(const Planner& planner, const ProgramViews& program) {
  const bool follows = planner.after_last_program == planner.plan.position() && planner.plan.continues_block();
  return planner.tuning.merges_programs && follows ? merged_programs(planner.last_program, program) : std::nullopt;
}

}  // namespace

void emit_map(Planner& planner, ProgramViews program) {
  if (product(program.streams[0].shape) == 0) return;
  merge_axes(program.streams);
  for (View& view : program.streams) {
    while (view.shape.size() < 2) {
      view.shape.insert(view.shape.begin(), 1);
      view.strides.insert(view.strides.begin(), 0);
    }
  }
  const bool transposes = order_axes(program.streams);
  const Shape& shape = program.streams[0].shape;
  const int64_t most_rows = std::clamp<int64_t>(shape.end()[-2].bounds().max, 1, kTransposeBlock);
  // An item that writes a few elements of each of many lines could not be part of a band.
  const auto near = [&](int64_t axis) {
    const int64_t stride = planner.typical.of(program.streams[0].strides.end()[axis]);
    return round_up(kItemSpan / std::max<int64_t>(stride, 1) + 1, kPanelColumns);
  };
  const Dim block_columns =
      max(min(shape.back(),
              std::min(transposes ? round_up(kItemElements / most_rows, kPanelColumns) : kItemElements, near(-1))),
          1);
  planner.plan.call(
      MapParams<Dim>{.outer = product(shape, 0, shape.size() - 2),
                     .rows = shape.end()[-2],
                     .columns = shape.back(),
                     .block_rows = transposes ? ceil_div(Dim(kItemElements), block_columns)
                                              : min(ceil_div(Dim(kItemElements), block_columns), near(-2)),
                     .block_columns = block_columns,
                     .steps = std::ssize(program.steps)},
      {}, program);
}

void emit_fill(Planner& planner, const View& target, const Value* scalar) {
  planner.copy(planner.reshaped(planner.view(scalar), Shape(target.shape.size(), 1)), target);
}

View emit_cast(Planner& planner, const View& source, DType lane) {
  View result = planner.plan.allocate({lane, source.shape});
  emit_map(planner, {{{Opcode::load, source.dtype, {}, 1}, {Opcode::convert, lane, {0}}, {Opcode::store, lane, {1}, 0}},
                     {result, source}});
  return result;
}

void lower_chain(Planner& planner, Nodes chain) {
  const View result = planner.strided_result_of(*chain.back());
  ProgramViews program = build_program(planner, chain, result);
  for (size_t i = 1; i < program.streams.size(); ++i) {
    if (is_better_transposed(planner, program.streams[i], result))
      program.streams[i] = planner.copy_of(program.streams[i]);
  }
  const std::vector<View> sources(program.streams.begin() + 1, program.streams.end());
  if (const std::optional<ProgramViews> merged = joined_to_last(planner, program)) {
    program = *merged;
    Sources both = planner.plan.take_back_call().sources;
    merge_sources(both, planner.plan.sources);
    planner.plan.sources = both;
  }
  for (const View& source : sources) planner.plan.allow_in_place(result, source);
  emit_map(planner, program);
  planner.last_program = std::move(program);
  planner.after_last_program = planner.plan.position();
}

}  // namespace ingot::cpu
