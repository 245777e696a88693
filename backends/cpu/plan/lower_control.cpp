// Guards, measured sizes, branches and loops.
#include <fmt/format.h>

#include <utility>

#include "backends/cpu/own_ops.h"
#include "backends/cpu/plan/planner.h"

namespace ingot::cpu {
namespace {

/// Sizes that are set together, because one may be computed from another's old value.
struct Assignment {
  Shape symbols, values;

  void add(const Dim& symbol, const Dim& value) {
    symbols.push_back(symbol);
    values.push_back(value);
  }
  void add_varying(const Node& node, const Shape& declared, const Shape& actual) {
    for (size_t axis = 0; axis < declared.size(); ++axis) {
      if (sets_symbol(node, declared[axis])) add(declared[axis], actual[axis]);
    }
  }
  void emit(Planner& planner) const {
    if (!symbols.empty()) planner.plan.control(Action::assign, values, symbols);
  }
};

void guard(Planner& planner, const Dim& slack, const std::string& message) {
  planner.plan.instruction(planner.plan.control(Action::guard, {slack})).message = message;
}

/// Guards against copying a tensor into a buffer that is too small for it.
void require_fit(Planner& planner, const Node& node, const Dim& declared, const Dim& actual) {
  const int64_t most = declared.bounds().max;
  if (!sets_symbol(node, declared)) {
    if (actual == declared) return;
    guard(planner, min(actual - declared, declared - actual),
          fmt::format("{}: a size must be {}, and is {}", node.label(), declared.text(), actual.text()));
  } else if (!provably_at_most(actual, most)) {
    guard(planner, most - actual,
          fmt::format("the size {0} came out above its bound of {1}; raise that with --dim {0}=MIN..MAX",
                      declared.text(), most));
  }
}

void measure_flag(Planner& planner, const View& condition, const Dim& flag) {
  planner.plan.control(Action::measure, {}, {flag}, {emit_cast(planner, condition, DType::i64)});
}

/// Lays `source` out densely in a buffer whose declared sizes are not yet its own.
void hand_over(Planner& planner, const Node& node, const View& source, const View& home, Assignment& sizes) {
  for (size_t axis = 0; axis < home.shape.size(); ++axis)
    require_fit(planner, node, home.shape[axis], source.shape[axis]);
  planner.plan.require_room(home.buffer, source.type());
  planner.copy(source, View::dense(home.buffer, source.type()));
  sizes.add_varying(node, home.shape, source.shape);
}

Dim flag_of(Planner& planner, const Value* condition) {
  if (const Node* sizes = produced_by(condition, op::dims)) return sizes->dims("elements")[0];
  Dim flag = planner.new_counter(1);
  measure_flag(planner, planner.view(condition), flag);
  return flag;
}

void lower_if(Planner& planner, const Node& node) {
  const Dim flag = flag_of(planner, node.inputs[0]);
  std::vector<View> homes;
  for (const Value& output : node.outputs)
    planner.define(&output, homes.emplace_back(planner.plan.declare(output.type)));
  const auto lower_branch = [&](const Graph& branch) {
    const std::vector<View> results = planner.lower(branch);
    planner.plan.sources = node.sources;
    Assignment sizes;
    for (size_t i = 0; i < results.size(); ++i) hand_over(planner, node, results[i], homes[i], sizes);
    sizes.emit(planner);
  };
  const int64_t to_else = planner.plan.control(Action::jump_unless, {flag});
  lower_branch(*node.regions[0]);
  const int64_t to_end = planner.plan.control(Action::jump_unless, {0});
  planner.plan.instruction(to_else).target = planner.plan.label();
  lower_branch(*node.regions[1]);
  planner.plan.instruction(to_end).target = planner.plan.label();
}

class LoopLowering {
 public:
  LoopLowering(Planner& planner, const Node& node)
      : planner_(planner),
        plan_(planner.plan),
        node_(node),
        body_(*node.regions[0]),
        carried_(node.inputs.size() - 1),
        limit_(node.dims("limit")[0]),
        trips_(node.dims("trips")[0]),
        counts_trips_(sets_symbol(node, trips_)),
        index_(counts_trips_ ? trips_ : planner.new_counter(limit_.bounds().max)),
        flag_(counts_trips_ ? planner.new_counter(1) : Dim(1)) {}

  void run() {
    enter();
    const int64_t top = plan_.label();
    plan_.control(Action::jump_unless, {is_less(index_, limit_) * flag_});
    // A loop that exceeds its bound must fail before it writes a row past the end of the buffer.
    if (index_.bounds().max < limit_.bounds().max) check_room();
    const int64_t first_local = plan_.buffer_count();
    if (body_.inputs[0].uses > 0) {
      planner_.define(&body_.inputs[0], plan_.allocate({DType::i64, {}}));
      plan_.call(CountUpParams<Dim>{.plus = index_, .count = 1}, {planner_.view(&body_.inputs[0])});
    }
    const Dim outer_index = std::exchange(planner_.loop_index, index_);
    std::vector<View> results = planner_.lower(body_);
    planner_.loop_index = outer_index;
    plan_.sources = node_.sources;
    advance(results, first_local);
    plan_.instruction(plan_.control(Action::jump_unless, {0})).target = top;
    plan_.instruction(top).target = plan_.label();
  }

 private:
  void enter() {
    Assignment sizes;
    sizes.add(index_, 0);
    for (size_t i = 0; i < node_.outputs.size(); ++i) {
      const View& home = homes_.emplace_back(plan_.declare(node_.outputs[i].type));
      planner_.define(&node_.outputs[i], home);
      if (i >= carried_) continue;
      planner_.define(&body_.inputs[i + 1], home);
      hand_over(planner_, node_, planner_.view(node_.inputs[i + 1]), home, sizes);
    }
    if (counts_trips_) measure_flag(planner_, planner_.view(node_.inputs[0]), flag_);
    sizes.emit(planner_);
  }

  void check_room() {
    const int64_t most = index_.bounds().max;
    guard(planner_, most - 1 - index_,
          fmt::format("the loop runs more than {} times; allow more with --dim {}=0..MAX", most, index_.text()));
  }

  void advance(std::vector<View>& results, int64_t first_local) {
    for (size_t i = carried_; i < homes_.size(); ++i) {
      plan_.require_room(homes_[i].buffer, homes_[i].sliced(0, 0, counts_trips_ ? index_ + 1 : trips_).type());
      planner_.copy(results[i + 1], planner_.reshaped(homes_[i].sliced(0, index_, 1), results[i + 1].shape));
    }
    if (counts_trips_) measure_flag(planner_, results[0], flag_);
    // A next value that is a view of a carried one would be overwritten while it is read.
    for (size_t i = 1; i <= carried_; ++i) {
      if (results[i].buffer < first_local) results[i] = planner_.copy_of(results[i]);
    }
    Assignment sizes;
    sizes.add(index_, index_ + 1);
    for (size_t i = 0; i < carried_; ++i) hand_over(planner_, node_, results[i + 1], homes_[i], sizes);
    sizes.emit(planner_);
  }

  Planner& planner_;
  PlanBuilder& plan_;
  const Node& node_;
  const Graph& body_;
  size_t carried_;
  Dim limit_, trips_;
  bool counts_trips_;
  Dim index_, flag_;
  std::vector<View> homes_;
};

void lower_device_call(Planner& planner, const Node& node) {
  Shape params{node.integer("graph"), std::ssize(node.inputs)};
  std::vector<View> operands;
  for (const Value* input : node.inputs) {
    // An NPU needs its tensors aligned, and in RAM.
    const View view = planner.dense(input);
    operands.push_back(view.offset == 0 && !planner.plan.is_weight(view) ? view : planner.copy_of(view));
  }
  for (const Value& output : node.outputs)
    planner.define(&output, operands.emplace_back(planner.plan.allocate(output.type)));
  for (const View& operand : operands) params.push_back(product(operand.shape) * size_of(operand.dtype));
  planner.plan.control(Action::device, params, {}, operands);
}

}  // namespace

bool lower_control(Planner& planner, const Node& node) {
  if (node.is(op::guard)) {
    guard(planner, node.dims("slack")[0], node.text("message"));
  } else if (node.is(op::measure)) {
    planner.plan.control(Action::measure, {}, node.dims("symbols"), {planner.view(node.inputs[0])});
  } else if (node.is(kDeviceCall)) {
    lower_device_call(planner, node);
  } else if (node.is(op::if_)) {
    lower_if(planner, node);
  } else if (node.is(op::loop)) {
    LoopLowering(planner, node).run();
  } else {
    return false;
  }
  return true;
}

}  // namespace ingot::cpu
