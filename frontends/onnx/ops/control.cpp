#include <algorithm>

#include "frontends/onnx/ops/helpers.h"

namespace ingot::onnx_import {
namespace {

constexpr int64_t kEndless = int64_t{1} << 62;
constexpr int64_t kMaxUnrolled = 4096;
/// The scan outputs of a loop that may stop early are sized for its trip limit, if that is at most this. Otherwise they
/// get the default bound for data-dependent sizes.
constexpr int64_t kMaxTrustedLimit = 1 << 16;

bool is_tensor(const Item& item) { return item.kind == Item::Kind::tensor; }

Vals tensors_of(const Items& items, size_t begin = 0) {
  Vals values;
  for (size_t i = begin; i < items.size(); ++i) {
    if (!is_tensor(items[i])) unsupported("a sequence cannot pass through here, as its length would depend on data");
    values.push_back(items[i].tensor);
  }
  return values;
}

Items import_if(Call& c) {
  const std::array graphs{&c.graph("then_branch"), &c.graph("else_branch")};
  const auto inlined = [&] { return c.import_subgraph(*graphs[c.known(c[0]).integer(0) != 0 ? 0 : 1], {}); };
  if (c[0].is(op::constant)) return inlined();

  const SymbolTable symbols_before = c.symbols();
  Regions branches;
  bool all_tensors = true;
  for (const GraphDef* graph : graphs) {
    branches.push_back(c.builder.region({}, [&](const Vals&) {
      const Items results = c.import_subgraph(*graph, {});
      all_tensors &= std::ranges::all_of(results, is_tensor);
      return all_tensors ? tensors_of(results) : Vals();
    }));
  }
  const auto rank = [](const Value* value) { return value->type.rank(); };
  if (!all_tensors || !std::ranges::equal(branches[0]->outputs, branches[1]->outputs, {}, rank, rank)) {
    c.symbols() = symbols_before;
    return in_context("its branches differ in rank or give sequences", inlined);
  }
  Shape sizes;
  Shape symbols;
  for (size_t i = 0; i < branches[0]->outputs.size(); ++i) {
    for (int64_t axis = 0; axis < rank(branches[0]->outputs[i]); ++axis) {
      const Dim& yes = branches[0]->outputs[i]->type.shape[axis];
      const Dim& no = branches[1]->outputs[i]->type.shape[axis];
      if (yes != no)
        symbols.push_back(c.symbols().of_data({0, std::max(yes.bounds().max, no.bounds().max)}, false, c.place()));
      sizes.push_back(yes == no ? yes : symbols.back());
    }
  }
  return c.builder.emit_all(op::if_, {c[0]}, {{"sizes", sizes}, {"symbols", symbols}}, branches);
}

class LoopImporter {
 public:
  explicit LoopImporter(Call& call)
      : c_(call), body_(call.graph("body")), yes_(call.builder.scalar(DType::boolean, 1)) {
    for (size_t i = 2; i < call.input_count(); ++i) initial_.push_back(call.item(i));
    if (body_.outputs.size() <= initial_.size()) invalid("its body does not give every carried value");
    if (call.has(0)) limit_ = min(max(call.size(call[0], Interval{0, kEndless}), 0), kEndless);
    condition_ = call.has(1) ? reshape(call[1], {}) : yes_;
  }

  Items run() {
    if (!std::ranges::all_of(initial_, is_tensor) && limit_.is_static() && limit_.value() <= kMaxUnrolled)
      return unroll();
    for (const Item& item : initial_) {
      if (is_tensor(item)) types_.push_back(item.tensor.type());
    }
    // A carried size that the body changes becomes a symbol, which may in turn make others change.
    std::shared_ptr<Graph> region;
    for (bool settled = false; !settled;) {
      symbols_before_body_ = c_.symbols();
      region = import_body();
      const auto changing = changing_axes(*region);
      settled = changing.empty();
      if (!settled) c_.symbols() = symbols_before_body_;
      for (const auto& [value, axis] : changing) {
        Dim& size = types_[value].shape[axis];
        size = symbols_.emplace_back(
            c_.symbols().of_data({0, std::max(size.bounds().max, kDefaultDataSize)}, true, c_.place()));
      }
    }
    if (const size_t count = varying_row_sizes(*region).size(); count > 0) region = import_body_with_row_check(count);
    return emit(region);
  }

 private:
  /// The body's condition, its carried values, then the values to stack.
  Items turn(Val index, const Items& carried) {
    Items arguments{index, yes_};
    arguments.insert(arguments.end(), carried.begin(), carried.end());
    Items results = c_.import_subgraph(body_, arguments);
    results[0] = c_.has(1) ? reshape(tensors_of({results[0]})[0], {}) : yes_;
    return results;
  }

  Items unroll() {
    Items carried = initial_;
    std::vector<Vals> scans(body_.outputs.size() - 1 - carried.size());
    for (int64_t i = 0; i < limit_.value() && c_.known(condition_).integer(0) != 0; ++i) {
      const Items results = turn(c_.builder.dim(i), carried);
      condition_ = results[0].tensor;
      std::copy_n(results.begin() + 1, carried.size(), carried.begin());
      const Vals rows = tensors_of(results, 1 + carried.size());
      for (size_t k = 0; k < rows.size(); ++k) scans[k].push_back(rows[k]);
    }
    for (const Vals& rows : scans) carried.emplace_back(stack(rows, 0));
    return carried;
  }

  /// A carried sequence that grows by one tensor in each iteration becomes a scan output, placed before the model's
  /// own.
  std::shared_ptr<Graph> import_body(const std::function<void(const Vals& arguments, Vals& outputs)>& amend = {}) {
    std::vector<Type> inputs{{DType::i64, {}}};
    inputs.insert(inputs.end(), types_.begin(), types_.end());
    return c_.builder.region(inputs, [&](const Vals& arguments) {
      Items carried;
      auto next = arguments.begin() + 1;
      for (const Item& item : initial_)
        carried.push_back(is_tensor(item) ? Item(*next++) : Item(Item::Kind::appending, {}));
      const Items results = turn(arguments[0], carried);
      Vals outputs{results[0].tensor};
      Vals stacked;
      for (size_t i = 0; i < initial_.size(); ++i) {
        const Item& result = results[i + 1];
        if (is_tensor(initial_[i])) {
          const Val value = tensors_of({result})[0];
          outputs.push_back(value.rank() != initial_[i].tensor.rank() && value.count() == 1
                                ? reshape(value, initial_[i].tensor.shape())
                                : value);
        } else if (result.kind == Item::Kind::appending && result.elements.size() == 1) {
          stacked.push_back(result.elements[0]);
        } else {
          unsupported(
              "a loop whose length is not known when compiling may only append one tensor to a sequence each turn");
        }
      }
      for (const Vals& more : {stacked, tensors_of(results, 1 + initial_.size())})
        outputs.insert(outputs.end(), more.begin(), more.end());
      if (amend) amend(arguments, outputs);
      return outputs;
    });
  }

  /// The sizes of the stacked rows that are set within the loop.
  [[nodiscard]] Shape varying_sizes(const Shape& row) const {
    Shape sizes;
    std::ranges::copy_if(row, std::back_inserter(sizes), [&](const Dim& size) {
      return c_.symbols().depends_on_data_after(size, symbols_before_body_.data_count() - symbols_.size());
    });
    return sizes;
  }

  [[nodiscard]] Shape varying_row_sizes(const Graph& region) const {
    Shape sizes;
    for (size_t i = types_.size() + 1; i < region.outputs.size(); ++i)
      sizes = joined(sizes, varying_sizes(region.outputs[i]->type.shape));
    return sizes;
  }

  /// Rows must all have one shape. Where that cannot be proved, the loop also carries the last row's sizes, to compare.
  std::shared_ptr<Graph> import_body_with_row_check(size_t count) {
    c_.symbols() = symbols_before_body_;
    last_row_sizes_ = filled(c_.builder, DType::i64, {static_cast<int64_t>(count)}, 0);
    types_.push_back(last_row_sizes_.type());
    return import_body([&](const Vals& arguments, Vals& outputs) {
      Shape sizes;
      for (size_t i = types_.size(); i < outputs.size(); ++i) sizes = joined(sizes, varying_sizes(outputs[i].shape()));
      const Val now = c_.builder.dims(sizes);
      const Dim changed = c_.symbols().of_data({0, 1}, false, c_.place());
      measure(less(0, arguments[0]) & logical_not(reduce(op::reduce_min, equal(now, arguments.back()), {0})), changed);
      c_.builder.require_at_most(changed, 0, "the tensors that the loop collects differ in shape");
      outputs.insert(outputs.begin() + std::ssize(types_), now);
    });
  }

  [[nodiscard]] std::vector<std::pair<size_t, size_t>> changing_axes(const Graph& region) const {
    std::vector<std::pair<size_t, size_t>> changing;
    for (size_t i = 0; i < types_.size(); ++i) {
      const Shape& before = types_[i].shape;
      const Shape& after = region.outputs[i + 1]->type.shape;
      if (before.size() != after.size())
        unsupported("a carried value changes its rank, from {} to {}", to_text(before), to_text(after));
      for (size_t axis = 0; axis < before.size(); ++axis) {
        if (before[axis] != after[axis] && std::ranges::count(symbols_, before[axis]) == 0)
          changing.emplace_back(i, axis);
      }
    }
    return changing;
  }

  Items emit(const std::shared_ptr<Graph>& region) {
    const bool stacks = region->outputs.size() > types_.size() + 1;

    const bool runs_to_limit = condition_.scalar() == 1 && Val(&c_.builder, region->outputs[0]).scalar() == 1;
    const bool needs_default =
        stacks && limit_.bounds().max > kMaxTrustedLimit && !(runs_to_limit && limit_.bounds().max < kEndless);
    Dim trips = limit_;
    if (!runs_to_limit || needs_default) {
      trips = symbols_.emplace_back(
          c_.symbols().of_data({0, needs_default ? kDefaultDataSize : limit_.bounds().max}, needs_default, c_.place()));
    }
    Vals operands{condition_};
    for (const Item& item : initial_) {
      if (is_tensor(item)) operands.push_back(item.tensor);
    }
    if (last_row_sizes_) operands.push_back(last_row_sizes_);
    const Vals values = c_.builder.emit_all(
        op::loop, operands, {{"limit", Shape{limit_}}, {"trips", Shape{trips}}, {"symbols", symbols_}}, {region});
    auto carried = values.begin();
    auto stacked = values.begin() + std::ssize(types_);
    Items results;
    for (const Item& item : initial_) {
      if (is_tensor(item)) {
        results.emplace_back(*carried++);
      } else {
        const Val earlier = item.elements.empty() ? item.tensor : stack(item.elements, 0);
        results.emplace_back(Item::Kind::stack, Vals(), earlier ? concat({earlier, *stacked++}, 0) : *stacked++);
      }
    }
    results.insert(results.end(), stacked, values.end());
    return results;
  }

  Call& c_;
  const GraphDef& body_;
  Val yes_;
  Val condition_;
  Dim limit_ = kEndless;
  Items initial_;
  std::vector<Type> types_;  // of the carried tensors
  Shape symbols_;
  SymbolTable symbols_before_body_ = c_.symbols();
  Val last_row_sizes_;
};

Vals scan(Call& c, const Vals& inputs) {
  const int64_t scanned = c.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs))
    invalid("num_scan_inputs is {}, of {} inputs", scanned, inputs.size());
  const Vals states(inputs.begin(), inputs.end() - scanned);
  const auto setting = [&](const char* name, size_t index) {
    const Ints list = c.ints(name);
    return index < list.size() ? list[index] : 0;
  };
  Vals sequences(inputs.end() - scanned, inputs.end());
  for (size_t i = 0; i < sequences.size(); ++i) {
    sequences[i] = move_axis(sequences[i], setting("scan_input_axes", i), 0);
    if (setting(c.opset < 9 ? "directions" : "scan_input_directions", i) != 0) sequences[i] = reverse(sequences[i], 0);
    c.builder.require_equal(sequences[i].dim(0), sequences[0].dim(0), "the lengths of the scanned inputs");
  }
  Vals results = repeat(c.builder, sequences[0].dim(0), states, [&](Val index, const Vals& carried) {
    Items arguments = carried;
    for (const Val sequence : sequences) arguments.emplace_back(gather(sequence, index, 0));
    Vals outputs = tensors_of(c.import_subgraph(c.graph("body"), arguments));
    if (outputs.size() < states.size()) invalid("its body does not give every state");
    return outputs;
  });
  for (size_t i = 0; i + states.size() < results.size(); ++i) {
    Val& rows = results[i + states.size()];
    rows = move_axis(setting("scan_output_directions", i) != 0 ? reverse(rows, 0) : rows, 0,
                     setting("scan_output_axes", i));
  }
  return results;
}

/// Opset 8 has a batch axis before everything.
Vals import_scan(Call& c) {
  if (c.opset >= 9) return scan(c, c.tensors());
  if (c.has(0)) unsupported("sequence_lens is not supported");
  return repeat(c.builder, c[1].dim(0), {}, [&](Val index, const Vals&) {
    Vals inputs = c.tensors(1);
    for (Val& input : inputs) input = gather(input, index, 0);
    return scan(c, inputs);
  });
}

}  // namespace

Operators control_operators() {
  return {
      {"If", import_if, "branches that differ in rank need a condition that is known when compiling"},
      {"Loop", [](Call& c) { return LoopImporter(c).run(); },
       "a carried sequence needs a known trip count, or one tensor of a fixed shape appended each turn"},
      {"Scan", import_scan, "no `sequence_lens` (opset 8)"},
  };
}

}  // namespace ingot::onnx_import
