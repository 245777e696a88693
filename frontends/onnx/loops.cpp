#include "frontends/onnx/loops.h"

#include <algorithm>

#include "frontends/onnx/branches.h"
#include "frontends/onnx/ops/helpers.h"
#include "frontends/onnx/packed.h"

namespace ingot::onnx_import {
namespace {

constexpr int64_t kMaxUnrolled = 4096;
/// In a fixed arena, the scan outputs of a loop that may stop early are sized for its trip limit. A limit above this is
/// taken to mean none.
constexpr int64_t kMaxTrustedLimit = 1 << 16;

bool is_tensor(const Item& item) { return item.kind == Item::Kind::tensor; }

class LoopImporter {
 public:
  LoopImporter(Call& call, const Loop& loop)
      : c_(call), loop_(loop), condition_(loop.condition), limit_(loop.limit), initial_(loop.initial) {}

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
      retype_empty_values(*region);
      const auto changing = changing_axes(*region);
      settled = changing.empty();
      if (!settled) c_.symbols() = symbols_before_body_;
      for (const auto& [value, axis] : changing) {
        Dim& size = types_[value].shape[axis];
        size = symbols_.emplace_back(c_.symbols().of_data(kAnySize));
      }
    }
    const auto appended = static_cast<size_t>(std::ranges::count_if(initial_, std::not_fn(is_tensor)));
    for (size_t i = 0; i < appended; ++i) {
      if (!varying_sizes(region->outputs[1 + types_.size() + i]->type.shape).empty())
        unsupported("it appends tensors of varying shapes");
    }
    if (const size_t count = varying_row_sizes(*region).size(); count > 0) region = import_body_with_row_check(count);
    return emit(region);
  }

 private:
  Items unroll() {
    Items carried = initial_;
    std::vector<Vals> scans(loop_.stacked_count);
    for (int64_t i = 0; i < limit_.value() && c_.known(condition_).integer(0) != 0; ++i) {
      const Items results = loop_.turn(c_.builder.dim(i), carried);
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
        is_tensor(item) ? carried.emplace_back(*next++) : carried.emplace_back(Item::Kind::appending, Vals());
      const Items results = loop_.turn(arguments[0], carried);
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

  /// An empty sequence takes its element type from what the body inserts.
  void retype_empty_values(const Graph& region) {
    if (!std::ranges::all_of(initial_, is_tensor)) return;
    for (size_t i = 0; i < initial_.size(); ++i) {
      const DType dtype = region.outputs[i + 1]->type.dtype;
      if (product(types_[i].shape) != 0 || types_[i].dtype == dtype) continue;
      types_[i].dtype = dtype;
      initial_[i] = cast(initial_[i].tensor, dtype);
    }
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
      const Dim changed = c_.symbols().of_data({0, 1});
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
    const bool has_no_bound =
        stacks && limit_.bounds().max > kMaxTrustedLimit && !(runs_to_limit && limit_.bounds().max < kEndless);
    Dim trips = limit_;
    if (!runs_to_limit || has_no_bound) {
      trips = symbols_.emplace_back(c_.symbols().of_data({0, has_no_bound ? kNoBound : limit_.bounds().max}));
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
  const Loop& loop_;
  Val condition_;
  Dim limit_;
  Items initial_;
  std::vector<Type> types_;  // of the carried tensors
  Shape symbols_;
  SymbolTable symbols_before_body_ = c_.symbols();
  Val last_row_sizes_;
};

/// The same loop with each sequence or optional as the three tensors that it is packed into.
Items import_with_packed_items(Call& c, const Loop& loop) {
  Items kinds = loop.initial;
  for (Item& item : kinds) {
    if (item.kind == Item::Kind::none) unsupported("a loop cannot start with an optional that is known to be empty");
    if (!is_tensor(item)) item = pack(c.builder, item);
  }
  const auto taken_apart = [&](const Items& items, size_t first, Items& last_seen) {
    Items tensors(items.begin(), items.begin() + first);
    for (size_t i = first; i < items.size(); ++i) {
      if (i - first >= kinds.size() || is_tensor(kinds[i - first])) {
        tensors.push_back(items[i]);
        continue;
      }
      if (items[i].kind == Item::Kind::none) unsupported("a loop cannot give an optional that is known to be empty");
      last_seen[i - first] = pack(c.builder, items[i]);
      for (Val Packed::*part : kPackedParts) tensors.emplace_back(last_seen[i - first].packed.*part);
    }
    return tensors;
  };
  const auto put_together = [](Items items, const Items& tensors) {
    auto next = tensors.begin();
    for (Item& item : items) {
      if (is_tensor(item)) item = *next++;
      for (Val Packed::*part : kPackedParts) {
        if (!is_tensor(item)) item.packed.*part = next++->tensor;
      }
    }
    items.insert(items.end(), next, tensors.end());
    return items;
  };
  Items after = kinds;
  Loop plain = loop;
  plain.initial = taken_apart(kinds, 0, after);
  for (Item& item : kinds) {
    if (is_tensor(item)) continue;
    item.packed.is_fresh = item.packed.shapes.dim(0) == 0;
    if (item.packed.element) std::ranges::fill(*item.packed.element, -1);  // the body may insert other sizes
  }
  plain.turn = [&](Val index, const Items& carried) {
    const Items results = loop.turn(index, put_together(kinds, carried));
    // From its second turn on, the body may read what it has inserted.
    Items tensors = taken_apart(results, 1, after);
    for (size_t i = 0; i < kinds.size(); ++i) {
      if (kinds[i].packed.is_fresh && after[i].packed.element)
        kinds[i].packed.element = Ints(after[i].packed.element->size(), -1);
    }
    return tensors;
  };
  const Items results = LoopImporter(c, plain).run();
  return put_together(after, results);
}

}  // namespace

Vals tensors_of(const Items& items, size_t begin) {
  Vals values;
  for (size_t i = begin; i < items.size(); ++i) {
    if (!items[i].holds_tensor() || items[i].holds_strings())
      unsupported("only a tensor of numbers can pass through here");
    values.push_back(in_usual_form(items[i]));
  }
  return values;
}

Items import_loop(Call& call, const Loop& loop) {
  if (std::ranges::all_of(loop.initial, is_tensor)) return LoopImporter(call, loop).run();
  if (std::ranges::count(loop.initial, Item::Kind::packed, &Item::kind) > 0)
    return import_with_packed_items(call, loop);
  // Unrolling and stacking keep the tensors' shapes known, and copy nothing twice, so they are tried first.
  bool has_obstacle = false;
  const SymbolTable symbols_before = call.symbols();
  call.builder.region({}, [&](const Vals&) {
    try {
      LoopImporter(call, loop).run();
    } catch (const Error& error) {
      if (error.status() == Status::bug) throw;
      has_obstacle = true;
    }
    return Vals();
  });
  call.symbols() = symbols_before;
  return has_obstacle ? import_with_packed_items(call, loop) : LoopImporter(call, loop).run();
}

}  // namespace ingot::onnx_import
