// Matrix products, convolutions and pools.
#include <algorithm>

#include "backends/cpu/plan/product_finish.h"
#include "backends/cpu/plan/tiling.h"
#include "backends/cpu/plan/weights.h"

namespace ingot::cpu {
namespace {

/// With fewer steps than this, the loop over one tap is too short to be fast, so a row of the window becomes one tap.
constexpr int64_t kFewSteps = 16;

template <template <class> class Params>
void emit(Planner& planner, Params<Dim> p, const View& input, const Weights& weights, Nodes chain) {
  const Finish finish = plan_finish(planner, chain);
  const bool has_program = !finish.program.steps.empty();
  p.has_bias = finish.bias.buffer != kNoBuffer ? 1 : 0;
  p.has_residual = finish.residual.buffer != kNoBuffer ? 1 : 0;
  p.low = float_bits(finish.low);
  p.high = float_bits(finish.high);
  p.has_program = has_program ? 1 : 0;
  if (p.has_residual == 1) planner.plan.allow_in_place(finish.result, finish.residual);
  const Node& node = *chain[0];
  const Dim depth = node.is(op::conv) ? product(node.input_type(1).shape, 1) : node.input_type(0).shape.back();
  const Slot operations = planner.plan.slot(product(node.type().shape) * depth * 2);
  std::vector<View> operands{has_program ? View() : finish.result, input, weights.packed, finish.bias, finish.residual};
  if constexpr (requires { p.requantizes; }) {
    p.requantizes = finish.scales.buffer != kNoBuffer ? 1 : 0;
    p.has_shifts = finish.shifts.buffer != kNoBuffer ? 1 : 0;
    p.zero_point = finish.zero_point;
    operands.insert(operands.end(), {p.requantizes == 1 ? finish.scales : weights.balance, finish.shifts});
  }
  planner.plan.call(p, operands, finish.program).operations = operations;
  if (!finish.left_over.empty()) lower_chain(planner, finish.left_over);
}

template <class Params>
Params with_window(const Node& node) {
  const Shape& in = node.input_type(0).shape;
  const Shape& out = node.type().shape;
  const Window window = window_of(node);
  const Ints kernel = kernel_of(node);
  return {.images = in[0],
          .in_height = in[1],
          .in_width = in[2],
          .out_height = out[1],
          .out_width = out[2],
          .kernel_height = kernel[0],
          .kernel_width = kernel[1],
          .stride_y = window.strides[0],
          .stride_x = window.strides[1],
          .dilation_y = window.dilations[0],
          .dilation_x = window.dilations[1],
          .pad_top = window.pads[0],
          .pad_left = window.pads[2]};
}

/// The u8 product may read a few bytes past its input, for which only the arena has room.
View readable(Planner& planner, const View& view) {
  return view.dtype == DType::u8 && planner.plan.is_weight(view) ? planner.copy_of(view) : view;
}

void choose_method(Planner& planner, GemmParams<Dim>& p, const Value* weights) {
  const bool may_pair = planner.tuning.may_use_pairs && planner.binding(weights);
  p.is_balanced = may_pair && suits_pairs(p, planner.typical) ? 1 : 0;
  choose_blocks(p, planner.typical);
  if (planner.tuning.is_small) p.block_rows = min(p.block_rows, kMaxTileRows);
  // A recurrent cell then starts each step with the weights that the last one left in the cache.
  if (planner.typical.of(p.rows()) <= kMaxTileRows &&
      planner.typical.of(p.weight_bytes()) > planner.tuning.cache_bytes * 3 / 4)
    p.backwards = planner.loop_index - floor_div(planner.loop_index, 2) * 2;
}

void lower_matmul(Planner& planner, Nodes chain) {
  const Node& node = *chain[0];
  const Shape& out = node.type().shape;
  const Shape& b = node.input_type(1).shape;
  const bool one_matrix = product(b, 0, b.size() - 2) == 1;
  const Shape batch = one_matrix ? Shape() : Shape(out.begin(), out.end() - 2);
  const Dim rows = product(out, batch.size(), out.size() - 1);
  const Dim depth = node.input_type(0).shape.back();

  Shape full = out;
  full.back() = depth;
  View a = planner.reshaped(readable(planner, planner.view(node.inputs[0])).broadcast_to(full),
                            {product(batch), rows, depth});
  if (!a.walks_forward() || (depth != 1 && a.strides[2] != 1)) a = planner.copy_of(a);
  a = a.broadcast_to(a.shape);

  // The rows are the pixels of an image that is one pixel high.
  GemmParams<Dim> p{.images = 1,
                    .in_height = 1,
                    .in_width = rows,
                    .out_height = 1,
                    .out_width = rows,
                    .element_size = size_of(a.dtype),
                    .batches = a.shape[0],
                    .depth = depth,
                    .columns = out.back(),
                    .pixel_stride = a.strides[1],
                    .batch_stride = a.strides[0]};
  choose_method(planner, p, node.inputs[1]);
  emit(planner, p, a, packed_matrices(planner, node.inputs[1], batch, p.is_balanced == 1), chain);
}

/// The input of a conv or pool, and the distance between its pixels. Some channels of a wider image are read where they
/// are.
std::pair<View, Dim> spaced_pixels(Planner& planner, const Value* input) {
  const View view = planner.view(input);
  const Dim& channels = view.shape[3];
  if (const std::optional<View> pixels = view.reshaped({product(view.shape, 0, 3), channels});
      pixels && view.dtype == DType::f32 && pixels->strides[1] == 1 &&
      (pixels->strides[0] - channels).bounds().min >= 0)
    return {view, pixels->strides[0]};
  return {readable(planner, planner.dense(input)), channels};
}

/// Pads the input's rows in memory, so that a kernel row is one contiguous run.
View with_padded_rows(Planner& planner, const Node& node, GemmParams<Dim>& p) {
  const Shape pads = window_of(node).pads;
  if (pads[2] + pads[3] == 0) return readable(planner, planner.dense(node.inputs[0]));
  const View source = planner.view(node.inputs[0]);
  Type type = source.type();
  type.shape[2] += pads[2] + pads[3];
  View padded = planner.plan.allocate(type);
  const DType lane = lane_of(type.dtype);
  const std::vector<Step> fill{{Opcode::constant, lane, {}, static_cast<uint64_t>(node.integer("pad_value"))},
                               {Opcode::store, type.dtype, {0}, 0}};
  emit_map(planner, {fill, {padded.sliced(2, 0, pads[2])}});
  emit_map(planner, {fill, {padded.sliced(2, pads[2] + source.shape[2], pads[3])}});
  planner.copy(source, padded.sliced(2, pads[2], source.shape[2]));
  p.in_width = type.shape[2];
  p.pad_left = 0;
  return padded;
}

void lower_direct_conv(Planner& planner, Nodes chain) {
  const Node& node = *chain[0];
  const Shape& filters = node.input_type(1).shape;
  const int64_t groups = node.integer("groups");
  auto p = with_window<GemmParams<Dim>>(node);
  p.element_size = size_of(node.input_type(0).dtype);
  p.groups = groups;
  p.depth = filters[3];
  p.columns = floor_div(filters[0], groups);
  p.pixel_stride = filters[3] * groups;
  p.pad_value = node.integer("pad_value");
  View input;
  if (groups == 1 && p.tap_steps().bounds().max < kFewSteps && p.kernel_width != 1 && p.dilation_x == 1) {
    input = with_padded_rows(planner, node, p);
    p.extra_pixels = p.kernel_width - 1;
    p.depth *= p.kernel_width;
    p.kernel_width = 1;
  } else {
    std::tie(input, p.pixel_stride) = spaced_pixels(planner, node.inputs[0]);
  }
  choose_method(planner, p, node.inputs[1]);
  emit(planner, p, input, packed_filters(planner, node.inputs[1], groups, p.taps().value(), p.is_balanced == 1), chain);
}

/// Groups of so few filters would leave most of a product's lanes empty.
bool suits_depthwise(const Node& conv) {
  constexpr int64_t kMostFiltersPerChannel = 4;
  const Shape& filters = conv.input_type(1).shape;
  const int64_t groups = conv.integer("groups");
  const bool has_narrow_groups = filters[3] == 2 || filters[3] == 4 || filters[3] == 8;
  if (groups > 1 && has_narrow_groups)
    return filters[0] == filters[3] * groups && conv.input_type(0).dtype == DType::f32;
  if (groups == 1 || filters[3] != 1 || !filters[0].is_static() || conv.input_type(0).dtype == DType::bf16)
    return false;
  const int64_t count = filters[0].value();
  return count == groups || (count >= kPanelColumns && count <= groups * kMostFiltersPerChannel);
}

/// The input with each channel repeated for each of its filters, and the distance between its pixels.
std::pair<View, Dim> with_repeated_channels(Planner& planner, const Node& conv) {
  const Dim times = floor_div(conv.type().shape[3], conv.input_type(0).shape[3]);
  if (times == 1) return spaced_pixels(planner, conv.inputs[0]);
  View repeated = planner.view(conv.inputs[0]);
  repeated.shape.push_back(times);
  repeated.strides.emplace_back(0);
  return {planner.copy_of(repeated), conv.type().shape[3]};
}

void lower_conv(Planner& planner, Nodes chain) {
  const Node& node = *chain[0];
  const Shape& filters = node.input_type(1).shape;
  const DType dtype = node.input_type(0).dtype;
  if (suits_depthwise(node)) {
    auto p = with_window<DepthwiseParams<Dim>>(node);
    p.element_size = size_of(dtype);
    p.channels = filters[0];
    p.group_depth = filters[3];
    p.pad_value = node.integer("pad_value");
    const auto [input, stride] = with_repeated_channels(planner, node);
    p.pixel_gap = stride - p.channels;
    return emit(planner, p, input, {depthwise_filters(planner, node.inputs[1])}, chain);
  }
  // Winograd's method rounds its transforms. In bf16, that is only for sums which are then rounded to bf16 anyway.
  const bool is_rounded =
      node.output()->uses == 1 && std::ranges::any_of(chain, [&](const Node* each) {
        return each->is(op::cast) && each->inputs[0] == node.output() && each->type().dtype == DType::bf16;
      });
  const bool is_precise_enough = dtype == DType::f32 || (dtype == DType::bf16 && is_rounded);
  if (suits_winograd(node) && is_precise_enough && planner.binding(node.inputs[1]) && !planner.tuning.is_small) {
    auto p = with_window<WinogradParams<Dim>>(node);
    p.element_size = size_of(dtype);
    p.depth = filters[3];
    p.columns = filters[0];
    if (choose_winograd(p, planner.typical)) {
      const auto [input, stride] = spaced_pixels(planner, node.inputs[0]);
      p.pixel_gap = stride - p.depth;
      return emit(planner, p, input, {winograd_filters(planner, node.inputs[1], p)}, chain);
    }
  }
  lower_direct_conv(planner, chain);
}

}  // namespace

bool suits_winograd(const Node& conv) {
  const Window window = window_of(conv);
  return kernel_of(conv) == Ints{3, 3} && window.strides == Ints{1, 1} && window.dilations == Ints{1, 1} &&
         conv.integer("groups") == 1;
}

void lower_product(Planner& planner, Nodes chain) {
  chain[0]->is(op::conv) ? lower_conv(planner, chain) : lower_matmul(planner, chain);
}

void lower_pool(Planner& planner, const Node& node) {
  auto p = with_window<PoolParams<Dim>>(node);
  p.element_size = size_of(node.input_type(0).dtype);
  p.channels = node.type().shape[3];
  p.average = node.is(op::max_pool) ? 0 : 1;
  const auto [input, stride] = spaced_pixels(planner, node.inputs[0]);
  p.pixel_gap = stride - p.channels;
  planner.plan.call(p, {planner.result_of(node), input});
}

}  // namespace ingot::cpu
