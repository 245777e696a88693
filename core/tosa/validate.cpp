#include <algorithm>
#include <bit>

#include "core/support/text.h"
#include "core/tosa/rules.h"

namespace ingot::tosa {
namespace {

using enum RuleClass;

constexpr int64_t kLevelKernel = 8192, kLevelScale = 256, kLevelNesting = 6, kAnyNesting = 256, kMaxBodies = 1 << 14;
constexpr int64_t kLevelBytes = (int64_t{1} << 31) - 1;

/// The index of an operator's first parameter among its operands. Without EXT-DYNAMIC, parameters must be constants.
size_t first_parameter(const Operator& node) {
  if (is_convolution(node.op)) return 3;
  if (node.op == Op::matmul || node.op == Op::mul || node.op == Op::pad) return 2;
  const bool after_one = node.op == Op::avg_pool2d || node.op == Op::negate || node.op == Op::table;
  return after_one || node.op == Op::rescale ? 1 : node.inputs.size();
}

void check_zero_point(const Site& site, size_t index, bool is_unsigned = false) {
  const Slot& slot = site.in(index);
  require(slot.shape == Ints{1}, shape, "a zero point has one element, and operand {} is {}", index, slot.type_text());
  const double value = slot.data ? slot.data->real(0) : 0;
  require(value == 0 || slot.dtype == DType::i8 || (is_unsigned && value == INT16_MIN), attribute,
          "the zero point of {} must be 0, and is {}", element_name(slot.dtype), value);
}

void check_accumulator(const Site& site) {
  const DType x = site.in(0).dtype;
  const std::optional<DType> given = site.node.fields.accumulator;
  const DType for_integers = site.node.op == Op::avg_pool2d ? DType::i32 : site.out().dtype;
  const DType usual = is_integer(x) ? for_integers : size_of(x) == 1 ? DType::f16 : DType::f32;
  require(given == usual || (x == DType::f16 && given == x), attribute, "the accumulator must be {}",
          element_name(usual));
}

void check_rescale(const Site& site) {
  const Fields& f = site.node.fields;
  const Slot& x = site.in(0);
  require(f.rounding >= Rounding::single && f.rounding <= Rounding::twice, attribute, "it has no rounding mode");
  require(f.scale32 ? x.dtype != kInt48 : f.rounding != Rounding::twice, attribute,
          "i48 needs 16-bit multipliers, and double rounding 32-bit ones");
  const bool is_wide = size_of(x.dtype) > 2 || size_of(site.out().dtype) > 2;
  require(int{f.input_unsigned} + int{f.output_unsigned} <= (is_wide ? 0 : 1), attribute,
          "only one side may be unsigned, and only between 8 and 16 bits");
  require(!f.per_channel || !x.shape.empty(), rank, "a scalar has no channels");
  const Ints channels{f.per_channel ? x.shape.back() : 1};
  require(site.in(1).shape == channels && site.in(2).shape == channels, shape, "expected {} multipliers and shifts",
          channels[0]);
  for (const int64_t multiplier : site.known(1)) require(multiplier >= 0, attribute, "a multiplier is negative");
  for (const int64_t shift : site.known(2))
    require(shift >= 2 && shift <= 62, attribute, "shift {} is not in 2..62", shift);
  check_zero_point(site, 3, f.input_unsigned);
  check_zero_point(site, 4, f.output_unsigned);
}

void check_attributes(const Site& site) {
  const Op op = site.node.op;
  const Fields& f = site.node.fields;
  require(f.nan_mode == NanMode::propagate || f.nan_mode == NanMode::ignore, attribute, "it has no NaN mode");
  if (is_convolution(op) || op == Op::avg_pool2d) check_accumulator(site);
  if (is_convolution(op) || op == Op::avg_pool2d || op == Op::matmul || op == Op::negate) {
    for (size_t i = first_parameter(site.node); i < site.node.inputs.size(); ++i) check_zero_point(site, i);
  }
  switch (op) {
    case Op::rescale: return check_rescale(site);
    case Op::clamp: return require(f.low <= f.high, attribute, "the bounds {} and {} are not in order", f.low, f.high);
    case Op::const_shape:
    case Op::constant: return require(site.out().data.has_value(), structure, "it has no data");
    case Op::pad: return require(site.in(2).shape == Ints{1}, shape, "the padding value must be one element");
    case Op::table:
      return require(site.in(1).shape[0] == (site.in(0).dtype == DType::i8 ? 256 : 513), shape,
                     "a table has 256 entries for i8 and 513 for i16");
    case Op::mul:
      require(site.in(2).shape == Ints{1}, shape, "the shift must be one element");
      for (const int64_t shift : site.known(2)) {
        require(shift >= 0 && shift <= (site.in(0).dtype == DType::i32 ? 63 : 0), attribute, "it cannot shift by {}",
                shift);
      }
      return;
    case Op::resize: {
      const bool widens = is_integer(site.in(0).dtype) && f.resize_mode == ResizeMode::bilinear;
      require(f.resize_mode == ResizeMode::nearest || f.resize_mode == ResizeMode::bilinear, attribute,
              "it has no mode");
      return require(widens == (site.in(0).dtype != site.out().dtype), type, "its result type does not fit its mode");
    }
    case Op::fft2d:
    case Op::rfft2d:
      return require(std::has_single_bit(static_cast<uint64_t>(site.in(0).shape[1] * site.in(0).shape[2])), shape,
                     "the height and width must be powers of two");
    default: return;
  }
}

void check_level(const Site& site) {
  const Operator& node = site.node;
  require(std::ssize(node.inputs) <= kLevelListSize, level, "level 8K allows 64 operands");
  Ints sizes = node.fields.kernel;
  if (is_convolution(node.op)) {
    const auto kernel = site.in(1).shape.begin() + (node.op == Op::depthwise_conv2d ? 0 : 1);
    for (int64_t axis = 0; axis < std::ssize(node.fields.stride); ++axis) {
      sizes.push_back(kernel[axis] * (node.fields.dilation.empty() ? 1 : node.fields.dilation[axis]));
    }
  }
  sizes.insert(sizes.end(), node.fields.stride.begin(), node.fields.stride.end());
  sizes.insert(sizes.end(), node.fields.pad.begin(), node.fields.pad.end());
  for (const int64_t size : sizes) {
    require(size <= kLevelKernel, level, "level 8K allows kernels, strides and pads of 8192, not {}", size);
  }
  if (node.op == Op::resize) {
    const Ints scale = site.known(1);
    require(std::max(scale[0] / scale[1], scale[2] / scale[3]) <= kLevelScale, level, "level 8K scales by 256 at most");
  }
}

class Validator {
 public:
  Validator(const Blocks& blocks, const Target& target) : blocks_(blocks), target_(target), active_(blocks.size()) {
    check_block(blocks[0]);
  }

  std::vector<Violation> violations;
  Features used = 0;

 private:
  void check_block(const Block& block) {
    active_[&block - blocks_.data()] = true;
    std::vector<bool> defined(block.slots.size());
    const auto define = [&](size_t slot) {
      require(!defined[slot], structure, "it is written twice");
      defined[slot] = true;
    };
    for (const size_t slot : block.inputs) {
      attempt(block.slots[slot], nullptr, [&] {
        define(slot);
        require(!block.slots[slot].is_shape, type, "an input cannot be a shape");
        check_slot(block.slots[slot]);
      });
    }
    for (const Operator& node : block.operators) {
      attempt(block.slots[node.outputs[0]], &node, [&] {
        const auto early = std::ranges::find_if(node.inputs, [&](size_t slot) { return !defined[slot]; });
        std::ranges::for_each(node.outputs, define);
        if (early != node.inputs.end()) {
          throw Broken(structure,
                       fmt::format("it reads {} before anything writes it", display(block.slots[*early].name)));
        }
        check_operator({block, node});
      });
    }
    for (const size_t slot : block.outputs) {
      attempt(block.slots[slot], nullptr, [&] { require(defined[slot], structure, "nothing writes this output"); });
    }
    active_[&block - blocks_.data()] = false;
  }

  template <class Check>
  void attempt(const Slot& slot, const Operator* node, const Check& check) {
    try {
      check();
    } catch (const Broken& broken) {
      const std::string message =
          node != nullptr ? fmt::format("{}: {}", name_of(node->op), broken.what()) : broken.what();
      violations.push_back({broken.rule, message, slot.name, node != nullptr ? node->source : ""});
    }
  }

  void use(Features any_of, std::string_view what) {
    if (std::has_single_bit(any_of)) used |= any_of;
    if (target_.has(any_of)) return;
    throw Broken((any_of & (kProInt | kProFp)) != 0 ? profile : extension,
                 fmt::format("{} needs {}", what, join(feature_names(any_of), " or ")));
  }

  void check_slot(const Slot& slot) {
    if (slot.is_shape) return;
    const int64_t count = element_count(slot.shape);
    require(count > 0, shape, "{} is empty", slot.type_text());
    if (slot.dtype == DType::f16 || slot.dtype == DType::f32) use(kProFp, slot.type_text());
    require(std::ssize(slot.shape) <= kMaxRank, rank, "rank {} is past the limit of {}", slot.shape.size(), kMaxRank);
    if (!target_.level_8k) return;
    require(std::ssize(slot.shape) <= kLevelRank, level, "level 8K allows rank 6, not {}", slot.type_text());
    require(count * size_of(slot.dtype) <= kLevelBytes, level, "level 8K allows 2 GB, not {}", slot.type_text());
  }

  void check_operator(const Site& site) {
    const Operator& node = site.node;
    for (const size_t slot : node.outputs) check_slot(site.block.slots[slot]);
    if (node.op == Op::cond_if || node.op == Op::while_loop) return check_control_flow(site);
    const Features permitting = check_signature(site);
    const Ints expected = result_shape(site);
    for (const size_t slot : node.outputs) {
      const Ints& declared = site.block.slots[slot].shape;
      require(declared == expected, shape, "the result is {}, and is declared {}", to_text(expected),
              to_text(declared));
    }
    check_attributes(site);
    use(permitting, site.out().type_text());
    if (node.fields.rounding == Rounding::twice) use(kExtDoubleRound, "double rounding");
    if (node.fields.rounding == Rounding::inexact) use(kExtInexactRound, "inexact rounding");
    for (size_t i = first_parameter(node); i < node.inputs.size(); ++i) {
      if (!site.in(i).data) use(kExtDynamic, "a parameter that is not constant");
    }
    if (target_.level_8k) check_level(site);
    if (target_.npu != Npu::any) check_ethos(site, target_.device());
  }

  void check_control_flow(const Site& site) {
    use(kExtControlFlow, "control flow");
    const auto types = [](const Block& block, std::span<const size_t> slots) {
      std::vector<std::string> texts;
      for (const size_t slot : slots) texts.push_back(block.slots[slot].type_text());
      return texts;
    };
    const auto is_condition = [](const Slot& slot) {
      return slot.dtype == DType::boolean && element_count(slot.shape) == 1;
    };
    const bool is_if = site.node.op == Op::cond_if;
    require(!is_if || (!site.node.inputs.empty() && is_condition(site.in(0))), type, "the condition must be one bool");
    require(std::ranges::count(active_, true) <= (target_.level_8k ? kLevelNesting : kAnyNesting), level,
            "control flow is nested too deeply");
    require(++bodies_ <= kMaxBodies, level,
            "with each use of a block counted, control flow is past the limit of {} operators", kMaxBodies);
    const auto arguments = types(site.block, std::span(site.node.inputs).subspan(is_if ? 1 : 0));
    const auto results = types(site.block, site.node.outputs);
    for (size_t i = 0; i < 2; ++i) {
      const std::string& name = site.node.fields.blocks[i];
      const Block* body = find_block(blocks_, name);
      if (body == nullptr || active_[body - blocks_.data()]) {
        throw Broken(structure, fmt::format("block {} is missing, or runs itself", display(name)));
      }
      const bool gives = is_if || i == 1 ? types(*body, body->outputs) == results
                                         : body->outputs.size() == 1 && is_condition(body->slots[body->outputs[0]]);
      require(gives && types(*body, body->inputs) == arguments && (is_if || arguments == results), type,
              "block {} takes or gives other types", display(name));
      check_block(*body);
    }
  }

  const Blocks& blocks_;
  Target target_;
  std::vector<bool> active_;
  int64_t bodies_ = 0;
};

}  // namespace

std::vector<std::string> feature_names(Features features) {
  std::vector<std::string> names;
  for (const char* name : {"PRO-INT", "PRO-FP", "EXT-INT16", "EXT-INT4", "EXT-DOUBLEROUND", "EXT-INEXACTROUND",
                           "EXT-BF16", "EXT-FP8E4M3", "EXT-FP8E5M2", "EXT-FFT", "EXT-CONTROLFLOW", "EXT-DYNAMIC"}) {
    if (features % 2 != 0) names.emplace_back(name);
    features /= 2;
  }
  return names;
}

std::string Violation::text() const {
  return fmt::format("tensor {}{}: {}", display(tensor), source.empty() ? "" : " (from node " + display(source) + ")",
                     message);
}

std::vector<Violation> validate(const Blocks& blocks, const Target& target) {
  return Validator(blocks, target).violations;
}

Features features_used(const Blocks& blocks) { return Validator(blocks, {kAllFeatures, false}).used; }

}  // namespace ingot::tosa
