#include "backends/cpu/plan/weights.h"

#include <fmt/core.h>

#include "backends/cpu/kernels/pack.h"
#include "backends/cpu/kernels/stream.h"
#include "backends/cpu/plan/balancer.h"

namespace ingot::cpu {
namespace {

View bytes_of(int64_t buffer) { return {.buffer = buffer, .dtype = DType::u8}; }

PackParams<int64_t> fixed(const PackParams<Dim>& p) {
  const std::span<const Dim> fields = fields_of(p);
  return params_from<PackParams, int64_t>(to_ints({fields.begin(), fields.end()}));
}

void write_panels(const PackParams<int64_t>& p, const char* matrices, const ByteSink& sink,
                  Balancer* balancer = nullptr) {
  std::vector<float> panel(p.steps() * kPanelColumns);
  for (int64_t index = 0; index < p.work(); ++index) {
    generic::pack_panel(p, matrices, index, reinterpret_cast<char*>(panel.data()));
    if (balancer != nullptr) balancer->add(panel.data());
    sink({reinterpret_cast<const char*>(panel.data()), panel.size() * 4});
  }
}

Weights pack_now(Planner& planner, const BindingPtr& source, const PackParams<Dim>& params, bool is_balanced) {
  const PackParams<int64_t> p = fixed(params);
  const std::string variant =
      fmt::format("{} {} {} {} {} {}", p.batches, p.taps, p.columns, p.depth_stride, p.column_stride, is_balanced);
  const auto add_panels = [&](const std::function<void(const ByteSink&)>& write) {
    return bytes_of(planner.weight(source, Layout::panels, variant, p.footprint()[0], write));
  };
  if (!is_balanced)
    return {add_panels([=](const ByteSink& sink) { write_panels(p, source->load().data<char>(), sink); })};
  // Weights are written in the order in which they are added, so the list is known by its turn.
  const auto list = std::make_shared<std::vector<float>>();
  const View panels = add_panels([=](const ByteSink& sink) {
    Balancer balancer(p.steps(), p.columns);
    write_panels(p, source->load().data<char>(), sink, &balancer);
    *list = balancer.finish();
  });
  return {panels,
          bytes_of(planner.weight(source, Layout::plain, variant, (2 * p.columns + 1) * 4, [=](const ByteSink& sink) {
            sink({reinterpret_cast<const char*>(list->data()), list->size() * 4});
          }))};
}

Weights pack_later(Planner& planner, const View& source, const PackParams<Dim>& p) {
  View packed =
      planner.plan.allocate({DType::i8, {p.batches, p.steps(), ceil_div(p.columns, kPanelColumns), kCacheLine}});
  planner.plan.call(p, {packed, source});
  return {packed};
}

/// The rows of Winograd's G.
std::vector<std::array<float, 3>> winograd_matrix(int64_t tile) {
  if (tile == 2) return {{1, 0, 0}, {0.5F, 0.5F, 0.5F}, {0.5F, -0.5F, 0.5F}, {0, 0, 1}};
  constexpr float kSixth = 1.0F / 6;
  return {{0.25F, 0, 0},
          {-kSixth, -kSixth, -kSixth},
          {-kSixth, kSixth, -kSixth},
          {kSixth / 4, kSixth / 2, kSixth},
          {kSixth / 4, -kSixth / 2, kSixth},
          {0, 0, 1}};
}

/// Rounds panels of f32 to panels of bf16, whose steps have two channels.
std::vector<uint16_t> bf16_panels(std::span<const generic::Floats> panels, int64_t depth) {
  constexpr int64_t kVectors = kPanelColumns / generic::kWidth;
  const int64_t count = std::ssize(panels) / kVectors / depth;
  std::vector<uint16_t> rounded(count * round_up(depth, 2) * kPanelColumns);
  for (int64_t row = 0; row < count * depth; ++row) {
    const int64_t step = row / depth * ceil_div(depth, 2) + row % depth / 2;
    uint16_t* to = rounded.data() + step * 2 * kPanelColumns + row % depth % 2;
    for (const generic::Floats values : panels.subspan(row * kVectors, kVectors)) {
      const auto halves = generic::encode<DType::bf16>(values);
      for (int lane = 0; lane < generic::kWidth; ++lane, to += 2) *to = halves[lane];
    }
  }
  return rounded;
}

/// Computes G g Gᵀ. The nine taps are packed into panels first, so that each point is a weighted sum of whole arrays.
void write_winograd(const Tensor& given, int64_t tile, const ByteSink& sink) {
  using generic::Floats;
  const bool is_bf16 = given.dtype() == DType::bf16;
  const Tensor filters = is_bf16 ? Tensor::of_reals(DType::f32, given.shape(), given.reals()) : given;
  const int64_t depth = filters.shape()[3];
  const auto g = winograd_matrix(tile);
  for (int64_t column = 0; column < filters.shape()[0]; column += kBlockColumns) {
    const PackParams<int64_t> p{.element_size = 4,
                                .batches = 9,
                                .depth = depth,
                                .columns = min(kBlockColumns, filters.shape()[0] - column),
                                .batch_stride = depth,
                                .depth_stride = 1,
                                .column_stride = 9 * depth};
    const size_t length = packed_bytes(depth, p.columns) / sizeof(Floats);
    std::vector<Floats> taps(9 * length);
    for (int64_t index = 0; index < p.work(); ++index) {
      generic::pack_panel(p, filters.data<char>() + column * 9 * depth * 4, index,
                          reinterpret_cast<char*>(taps.data()) + index * depth * kCacheLine);
    }
    std::vector<Floats> row(3 * length);
    std::vector<Floats> point(length);
    const auto blend = [](const std::array<float, 3>& by, const std::vector<Floats>& thirds, std::vector<Floats>& to) {
      for (size_t i = 0, n = to.size(); i < n; ++i)
        to[i] = by[0] * thirds[i] + by[1] * thirds[n + i] + by[2] * thirds[2 * n + i];
    };
    for (const auto& down : g) {
      blend(down, taps, row);
      for (const auto& across : g) {
        blend(across, row, point);
        const auto write = [&](const auto& all) {
          sink({reinterpret_cast<const char*>(all.data()), std::span(all).size_bytes()});
        };
        is_bf16 ? write(bf16_panels(point, depth)) : write(point);
      }
    }
  }
}

}  // namespace

Weights packed_matrices(Planner& planner, const Value* matrices, const Shape& batch, bool is_balanced) {
  const Type& type = matrices->type;
  PackParams<Dim> p{.element_size = size_of(type.dtype),
                    .batches = product(batch),
                    .depth = type.shape.end()[-2],
                    .columns = type.shape.back()};
  if (BindingPtr constant = planner.binding(matrices);
      constant && product(type.shape, 0, type.rank() - 2) == p.batches) {
    // Reading a transposed weight in place spares a copy of what may be gigabytes.
    const bool in_place = constant->transposes && constant->perm == Ints{1, 0};
    p.batch_stride = p.depth * p.columns;
    p.depth_stride = in_place ? 1 : p.columns;
    p.column_stride = in_place ? p.depth : 1;
    return pack_now(planner, in_place ? constant->transposes : constant, p, is_balanced);
  }
  Shape full = batch;
  full.insert(full.end(), {p.depth, p.columns});
  View source = planner.view(matrices);
  if (!batch.empty()) source = source.broadcast_to(full);
  source = planner.reshaped(source.walks_forward() ? source : planner.copy_of(source), {p.batches, p.depth, p.columns});
  p.batch_stride = source.strides[0];
  p.depth_stride = source.strides[1];
  p.column_stride = source.strides[2];
  return pack_later(planner, source, p);
}

Weights packed_filters(Planner& planner, const Value* filters, int64_t groups, int64_t taps, bool is_balanced) {
  const Shape& shape = filters->type.shape;
  const Dim filter = product(shape, 1);
  const Dim columns = floor_div(shape[0], groups);
  const PackParams<Dim> p{.element_size = size_of(filters->type.dtype),
                          .batches = groups,
                          .taps = taps,
                          .depth = floor_div(filter, taps),
                          .columns = columns,
                          .batch_stride = columns * filter,
                          .depth_stride = 1,
                          .column_stride = filter};
  const BindingPtr constant = planner.binding(filters);
  return constant ? pack_now(planner, constant, p, is_balanced) : pack_later(planner, planner.dense(filters), p);
}

View depthwise_filters(Planner& planner, const Value* filters) {
  const Ints channels_last{1, 2, 3, 0};
  const DType lane = lane_of(filters->type.dtype);
  const BindingPtr constant = planner.binding(filters);
  if (!constant) return emit_cast(planner, planner.view(filters).transposed(channels_last), lane);
  return bytes_of(planner.weight(constant, Layout::depthwise_taps, "", product(filters->type.shape).value() * 4,
                                 [=](const ByteSink& sink) {
                                   const Tensor moved = constant->load().transposed(channels_last);
                                   sink(Tensor::of_reals(lane, moved.shape(), moved.reals()).bytes());
                                 }));
}

View winograd_filters(Planner& planner, const Value* filters, const WinogradParams<Dim>& p) {
  const BindingPtr constant = planner.binding(filters);
  const int64_t tile = p.tile.value();
  return bytes_of(planner.weight(constant, Layout::winograd_panels, std::to_string(tile),
                                 (p.points() * packed_bytes(p.steps(), p.columns)).value(),
                                 [=](const ByteSink& sink) { write_winograd(constant->load(), tile, sink); }));
}

}  // namespace ingot::cpu
