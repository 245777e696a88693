#include <algorithm>

#include "core/passes/cloner.h"
#include "core/passes/quantized.h"
#include "core/route/stages.h"
#include "core/support/fail.h"
#include "core/support/suggest.h"
#include "core/support/text.h"

namespace ingot::route {
namespace {

using Names = std::vector<std::string>;
using Suits = std::function<bool(size_t index, const std::string& value)>;

const Ints kToChannelsLast{0, 2, 3, 1};

/// The value that `choices` give each tensor, or nothing.
Names resolve(const Choices& choices, const Names& names, std::string_view flag, const Suits& suits) {
  Names chosen(names.size());
  for (const std::string& choice : choices) {
    const size_t equals = choice.rfind('=');
    const std::string value = lower_case(choice.substr(equals + 1));
    if (equals != std::string::npos) {
      chosen[index_of(choice.substr(0, equals), names, flag)] = value;
      continue;
    }
    bool suits_any = false;
    for (size_t i = 0; i < names.size(); ++i) {
      if (!suits(i, value)) continue;
      chosen[i] = value;
      suits_any = true;
    }
    if (!suits_any) invalid("{} {}: it suits no tensor; name one, as NAME={}", flag, choice, choice);
  }
  return chosen;
}

DType dtype_named(const std::string& name) {
  Names known;
  for (int index = 0; index <= static_cast<int>(DType::f64); ++index) {
    if (known.emplace_back(kDTypes[index].name) == name) return static_cast<DType>(index);
  }
  invalid("no element type is named {}; expected one of {}", display(name), join(known));
}

/// From the model's order of axes to the caller's.
Ints perm_to(const std::string& layout, const std::string& name, int64_t rank) {
  if (layout != "nhwc" && layout != "nchw") invalid("expected the layout nhwc or nchw, found {}", display(layout));
  if (rank != 4) invalid("{} has {} axes, and the layout {} has 4", display(name), rank, layout);
  return layout == "nhwc" ? kToChannelsLast : inverse(kToChannelsLast);
}

Val transposed(Val x, const Ints& perm, const std::string& name, const Recorder& recorder) {
  recorder.begin({"transpose", name, "by " + to_text(perm), perm});
  return transpose(x, perm);
}

Val converted(Val x, DType dtype, const std::string& name, const Recorder& recorder) {
  if (x.dtype() == dtype) return x;
  if (is_float(x.dtype()) && !is_float(dtype))
    invalid("{}: {} cannot become {}, as the model gives no scale for it", display(name), name_of(x.dtype()),
            name_of(dtype));
  recorder.begin({"cast", name, fmt::format("{} to {}", name_of(x.dtype()), name_of(dtype))});
  return cast(x, dtype);
}

std::optional<Grid> grid_of(const Module& core, const Node& node) {
  const BindingPtr scale = core.binding_of(node.inputs[1]);
  const BindingPtr zero_point = core.binding_of(node.inputs[2]);
  if (!scale || !zero_point || product(scale->type.shape) != 1) return std::nullopt;
  return Grid{scale->load().real(0), zero_point->load().real(0)};
}

const Value* before_movement(const Value* value) {
  while (produced_by(value, op::transpose) != nullptr || produced_by(value, op::reshape) != nullptr)
    value = value->producer->inputs[0];
  return value;
}

class Planner {
 public:
  Planner(const Module& core, const Request& request, bool leaves_scales)
      : core_(core), request_(request), leaves_scales_(leaves_scales), cloner_(core) {}

  Routed run() {
    const Vals results = cloner_.walk(inputs(), [&](const Node& node) { cloner_.copy(node); });
    for (const Val result : results) outputs_.push_back({core_.output_names[outputs_.size()], result});
    arrange_outputs();
    own_outputs_ = outputs_;
    dequantize_outputs();
    if (!request_.boxes.coding.empty()) detect(outputs_, request_, geometry(), after_);
    if (request_.softmax || request_.top_k > 0) classify(outputs_, request_, after_);
    convert_outputs();
    Vals values;
    for (const Named& output : outputs_) values.push_back(output.value);
    routed_.module = cloner_.builder().finish(values, names_of(outputs_));
    routed_.module.vocabulary = core_.vocabulary;
    routed_.core = std::make_shared<Module>(core_);
    return std::move(routed_);
  }

 private:
  Vals inputs() {
    const Names& names = core_.input_names;
    const size_t image = request_.image.format.empty() ? names.size() : image_port(core_, request_.image.input).index;
    const auto type = [&](size_t index) -> const Type& { return core_.program->inputs[index].type; };
    const Names layouts = resolve(request_.input_layouts, names, "--input-layout",
                                  [&](size_t i, const std::string&) { return i != image && type(i).rank() == 4; });
    const Names dtypes = resolve(request_.input_dtypes, names, "--input-dtype", [&](size_t i, const std::string& to) {
      return i != image && is_float(dtype_named(to)) == (is_float(type(i).dtype) || input_grid(core_, i));
    });
    Vals tensors;
    for (size_t i = 0; i < names.size(); ++i) {
      if (i != image) {
        tensors.push_back(tensor_input(i, layouts[i], dtypes[i]));
        continue;
      }
      if (!layouts[i].empty() || !dtypes[i].empty())
        invalid("{} comes from pixels, so --input-layout and --input-dtype are not for it", display(names[i]));
      const PreparedImage prepared = prepare_image(core_, request_.image, before_);
      tensors.push_back(prepared.tensor);
      geometry_ = prepared.geometry;
    }
    return tensors;
  }

  Val tensor_input(size_t index, const std::string& layout, const std::string& dtype) {
    const std::string& name = core_.input_names[index];
    const Type& taken = core_.program->inputs[index].type;
    const Ints perm = layout.empty() ? Ints() : perm_to(layout, name, taken.rank());
    Val x = cloner_.builder().input(name, {dtype.empty() ? taken.dtype : dtype_named(dtype),
                                           perm.empty() ? taken.shape : permuted(taken.shape, perm)});
    if (!perm.empty()) x = transposed(x, inverse(perm), name, before_);
    const std::optional<Grid> grid = is_float(x.dtype()) ? input_grid(core_, index) : std::nullopt;
    return grid ? quantized(x, *grid, taken.dtype, name, before_) : converted(x, taken.dtype, name, before_);
  }

  /// Without image preprocessing, boxes stay in the coordinates of the model's input.
  [[nodiscard]] Geometry geometry() const {
    if (geometry_) return *geometry_;
    const ImagePort port = in_context("--boxes", [&] { return image_port(core_, ""); });
    return {{port.height, port.height, 0, port.height}, {port.width, port.width, 0, port.width}};
  }

  void arrange_outputs() {
    const Names layouts = resolve(request_.output_layouts, core_.output_names, "--output-layout",
                                  [&](size_t i, const std::string&) { return outputs_[i].value.rank() == 4; });
    for (size_t i = 0; i < outputs_.size(); ++i) {
      auto& [name, value] = outputs_[i];
      if (!layouts[i].empty()) value = transposed(value, perm_to(layouts[i], name, value.rank()), name, after_);
    }
  }

  void dequantize_outputs() {
    const bool reads_scores = request_.softmax || request_.top_k > 0 || !request_.boxes.coding.empty();
    for (size_t i = 0; i < outputs_.size(); ++i) {
      Named& output = outputs_[i];
      const auto asks_for_floats = [&](const std::string& choice) {
        const size_t equals = choice.rfind('=');
        return (equals == std::string::npos || choice.substr(0, equals) == output.name) &&
               is_float(dtype_named(lower_case(choice.substr(equals + 1))));
      };
      const std::optional<Grid> grid = output_grid(core_, i);
      if (!grid || (!reads_scores && std::ranges::none_of(request_.output_dtypes, asks_for_floats))) continue;
      after_.begin(
          {"dequantize", output.name, fmt::format("scale {:g}, zero point {}", grid->scale, grid->zero_point)});
      Builder& builder = cloner_.builder();
      output.value = dequantize(output.value, builder.scalar(DType::f32, grid->scale),
                                builder.scalar(output.value.dtype(), grid->zero_point));
    }
  }

  /// Nothing if a stage has computed it.
  [[nodiscard]] std::optional<size_t> index_in_core(Val output) const {
    const auto found = std::ranges::find(own_outputs_, output, &Named::value);
    return found == own_outputs_.end() ? std::nullopt : std::optional<size_t>(found - own_outputs_.begin());
  }

  /// Whether a float output is stored as such integers, or can be.
  [[nodiscard]] bool has_scale_for(Val output, DType dtype) const {
    if (!is_float(output.dtype())) return false;
    if (leaves_scales_)
      return index_in_core(output) && (dtype == DType::i8 || dtype == DType::i16 || dtype == DType::i32);
    const std::optional<Quantized> parts = as_quantized(output.is(op::cast) ? output.operand(0) : output);
    return parts && parts->is_per_tensor() && parts->stored.dtype() == dtype;
  }

  void convert_outputs() {
    const auto is_wide_integer = [](const Named& output) {
      return is_integer(output.value.dtype()) && size_of(output.value.dtype()) > 1;
    };
    const Names dtypes =
        resolve(request_.output_dtypes, names_of(outputs_), "--output-dtype", [&](size_t i, const std::string& to) {
          if (is_float(dtype_named(to))) return is_float(outputs_[i].value.dtype());
          return std::ranges::any_of(outputs_, is_wide_integer) ? is_wide_integer(outputs_[i])
                                                                : has_scale_for(outputs_[i].value, dtype_named(to));
        });
    for (size_t i = 0; i < outputs_.size(); ++i) {
      auto& [name, value] = outputs_[i];
      if (dtypes[i].empty()) continue;
      const DType dtype = dtype_named(dtypes[i]);
      if (!has_scale_for(value, dtype)) {
        value = converted(value, dtype, name, after_);
      } else if (leaves_scales_) {
        routed_.quantized_outputs[index_in_core(value).value_or(0)] = dtype;
      } else {
        value = as_quantized(value.is(op::cast) ? value.operand(0) : value).value_or(Quantized()).stored;
      }
    }
  }

  const Module& core_;
  const Request& request_;
  const bool leaves_scales_;
  Cloner cloner_;
  Routed routed_;
  Recorder before_{cloner_.builder(), routed_.before, routed_.warnings};
  Recorder after_{cloner_.builder(), routed_.after, routed_.warnings};
  std::optional<Geometry> geometry_;
  Outputs outputs_, own_outputs_;
};

}  // namespace

size_t index_of(const std::string& name, const Names& names, std::string_view flag) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) invalid("{}: no tensor is named {}{}", flag, display(name), suggestion(name, names));
  return found - names.begin();
}

Names names_of(const Outputs& outputs) {
  Names names;
  for (const Named& output : outputs) names.push_back(output.name);
  return names;
}

std::optional<Grid> input_grid(const Module& core, size_t input) {
  for (const auto& node : core.program->nodes) {
    if (node->is(op::dequantize) && before_movement(node->inputs[0]) == &core.program->inputs[input])
      return grid_of(core, *node);
  }
  return std::nullopt;
}

std::optional<Grid> output_grid(const Module& core, size_t output) {
  const Node* producer = produced_by(before_movement(core.program->outputs[output]), op::quantize);
  return producer != nullptr ? grid_of(core, *producer) : std::nullopt;
}

Val quantized(Val x, const Grid& grid, DType dtype, const std::string& name, const Recorder& recorder) {
  recorder.begin({"quantize", name, fmt::format("scale {:g}, zero point {}", grid.scale, grid.zero_point)});
  return quantize(cast(x, DType::f32), x.builder().scalar(DType::f32, grid.scale),
                  x.builder().scalar(dtype, grid.zero_point));
}

Routed plan(const Module& core, const Request& request, bool leaves_scales) {
  return Planner(core, request, leaves_scales).run();
}

Module image_stages(const Module& core, const ImageRequest& request) {
  Builder builder;
  Routed ignored;
  return builder.finish({prepare_image(core, request, {builder, ignored.before, ignored.warnings}).tensor}, {"tensor"});
}

Module pack_outputs(const Module& module) {
  Cloner cloner(module);
  cloner.copy_all();
  cloner.builder().sources = {Stage{"pack"}.source()};
  Vals parts = cloner[module.program->outputs];
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::string name = display(module.output_names[i]);
    if (!is_static(parts[i].shape()))
      invalid("--pack-outputs needs fixed sizes, and output {} is {}", name, parts[i].type().text());
    if (parts[i].dtype() != parts[0].dtype()) {
      invalid("--pack-outputs needs one element type, and {} is {} where {} is {}; convert it with --output-dtype",
              name, name_of(parts[i].dtype()), display(module.output_names[0]), name_of(parts[0].dtype()));
    }
    parts[i] = flatten(parts[i]);
  }
  return cloner.builder().finish({concat(parts, 0)}, {kPackedName});
}

}  // namespace ingot::route
