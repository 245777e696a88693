#include "frontends/onnx/branches.h"

#include <algorithm>
#include <bit>

#include "core/support/text.h"
#include "frontends/onnx/packed.h"

namespace ingot::onnx_import {
namespace {

/// Each form multiplies the nodes that read it.
constexpr size_t kMaxForms = 16;

std::optional<bool> known_value(const ModelState& state, const Dim& flag) {
  if (flag.is_static()) return flag != 0;
  const Ints scopes = state.builder.scope_path();
  for (const Assumption& each : state.assumptions) {
    if (std::ranges::count(scopes, each.scope) == 0) continue;
    if (each.flag == flag || each.flag == 1 - flag) return each.value == (each.flag == flag);
  }
  return std::nullopt;
}

/// One result of a side, in each way that it may have to leave its region. Those that are not chosen are dead code.
struct Result {
  Item item;
  Val flat;
  Packed packed;
};

class Branch {
 public:
  Branch(ModelState& state, Val condition, const std::function<Items(bool)>& side, bool may_lack_support)
      : state_(state),
        builder_(state.builder),
        condition_(condition),
        side_(side),
        may_lack_support_(may_lack_support) {
    if (const std::optional<Shape> elements = condition.known_elements(); elements && elements->size() == 1)
      flag_ = (*elements)[0];
  }

  Items run() {
    if (const std::optional<bool> known = flag_ ? known_value(state_, *flag_) : std::nullopt) return side_(*known);
    for (const bool value : {true, false}) {
      const SymbolTable symbols_before = state_.symbols;
      try {
        import_side(value);
      } catch (const Error& error) {
        if (error.status() != Status::invalid && (error.status() != Status::unsupported || !may_lack_support_)) throw;
        state_.symbols = symbols_before;
        return without_side(value, error);
      }
    }
    if (results_[0].size() != results_[1].size())
      invalid("its branches give {} and {} results", results_[0].size(), results_[1].size());
    return merged();
  }

 private:
  const Dim& flag() {
    if (!flag_) measure(condition_, flag_.emplace(state_.symbols.of_data({0, 1})));
    return *flag_;
  }

  void assume(bool value) {
    if (flag_) state_.assumptions.push_back({*flag_, value, builder_.scope_path().back()});
  }

  void import_side(bool value) {
    regions_.push_back(builder_.region({}, [&](const Vals&) {
      assume(value);
      for (const Item& item : side_(value)) {
        Result& result = results_[value ? 0 : 1].emplace_back(Result{item});
        if (item.holds_tensor()) result.flat = flatten(item.tensor);
        if (item.kind != Item::Kind::none && item.kind != Item::Kind::either) result.packed = pack(builder_, item);
      }
      return Vals();
    }));
    builder_.sources = sources_;
  }

  Items without_side(bool value, const Error& error) {
    builder_.sources = sources_;
    const std::string place = sources_.empty() ? "" : fmt::format("node {}: ", display(sources_.front()));
    refuse_if(builder_, value ? flag() : 1 - flag(),
              fmt::format("{}it cannot run on these inputs: {}", place, error.what()));
    assume(!value);
    return side_(!value);
  }

  void yield(Val yes, Val no) {
    regions_[0]->outputs.push_back(yes.value());
    regions_[1]->outputs.push_back(no.value());
    for (int64_t axis = 0; axis < yes.rank(); ++axis) {
      const Dim& size = yes.dim(axis);
      if (size != no.dim(axis))
        symbols_.push_back(state_.symbols.of_data({0, std::max(inherited_bound(size), inherited_bound(no.dim(axis)))}));
      sizes_.push_back(size == no.dim(axis) ? size : symbols_.back());
    }
  }

  Item yield_forms(const Result& yes, const Result& no) {
    std::vector<Form> forms;
    for (const Result* result : {&yes, &no}) {
      const Item& item = result->item;
      for (const Form& form :
           item.kind == Item::Kind::either ? item.forms : std::vector<Form>{{1, item.tensor.shape()}})
        forms.push_back({result == &yes ? flag() * form.when : form.when, form.shape});
    }
    if (forms.size() > kMaxForms)
      refuse_sizes(Status::unsupported,
                   "a tensor has more than {} shapes that sizes choose among; fix sizes with --dim NAME=N", kMaxForms);
    yield(yes.flat, no.flat);
    return {Val(), forms};
  }

  Item yield_packed(Packed yes, Packed no) {
    if (!yes.values && !no.values) return {};
    for (auto [own, other] : {std::pair(&yes, &no), std::pair(&no, &yes)}) {
      if (!own->values) *own = absent(builder_, other->values.dtype(), other->is_sequence);
      if (own->shapes.dim(0) != 0) continue;
      own->values = absent(builder_, other->values ? other->values.dtype() : own->values.dtype(), true).values;
      own->element = other->element;
    }
    if (yes.is_sequence != no.is_sequence)
      invalid("one of its branches gives a tensor where the other gives a sequence");
    for (Val Packed::*part : kPackedParts) yield(yes.*part, no.*part);
    return Packed{.is_sequence = yes.is_sequence, .element = common_sizes(yes.element, no.element)};
  }

  /// What the result will be, as yet without its values.
  Item yield(const Result& yes, const Result& no) {
    if (yes.item.holds_strings() || no.item.holds_strings()) {
      if (!yes.item.labels || !no.item.labels || yes.item.labels->of_values != no.item.labels->of_values)
        unsupported("string tensors are not supported, except as class labels that go to an output");
    }
    if (!yes.item.holds_tensor() || !no.item.holds_tensor()) {
      if (yes.item.kind == Item::Kind::either || no.item.kind == Item::Kind::either)
        unsupported("an optional cannot hold a tensor whose rank depends on sizes");
      return yield_packed(yes.packed, no.packed);
    }
    if (yes.item.kind == Item::Kind::either || no.item.kind == Item::Kind::either ||
        yes.item.tensor.rank() != no.item.tensor.rank())
      return yield_forms(yes, no);
    yield(yes.item.tensor, no.item.tensor);
    return yes.item;
  }

  Items merged() {
    Items items;
    for (size_t i = 0; i < results_[0].size(); ++i)
      items.emplace_back(yield(results_[0][i], results_[1][i])).labels = results_[0][i].item.labels;
    const Vals values = builder_.emit_all(op::if_, {condition_}, {{"sizes", sizes_}, {"symbols", symbols_}}, regions_);
    auto next = values.begin();
    for (Item& item : items) {
      if (item.holds_tensor()) item.tensor = *next++;
      if (item.kind != Item::Kind::packed) continue;
      for (Val Packed::*part : kPackedParts) item.packed.*part = *next++;
    }
    return items;
  }

  ModelState& state_;
  Builder& builder_;
  Val condition_;
  const std::function<Items(bool)>& side_;
  /// Whether a side that is unsupported also becomes a refusal at run time.
  bool may_lack_support_;
  Sources sources_ = builder_.sources;
  /// The condition as a size, where it is one or has been measured.
  std::optional<Dim> flag_;
  Regions regions_;
  std::array<std::vector<Result>, 2> results_;
  Shape sizes_, symbols_;
};

}  // namespace

Items branch(ModelState& state, Val condition, const std::function<Items(bool)>& side) {
  return Branch(state, condition, side, false).run();
}

Item without_ones(Val x) {
  const auto is_one = [](const Dim& size) { return 1 - min(abs(size - 1), 1); };
  Shape kept = x.shape();
  std::erase(kept, 1);
  Ints open;
  for (int64_t axis = 0; axis < std::ssize(kept); ++axis) {
    if (is_one(kept[axis]) == 0) continue;
    if (size_t{2} << open.size() <= kMaxForms) {
      open.push_back(axis);
    } else {
      x.builder().require_at_most(1, abs(kept[axis] - 1),
                                  "with no axes given, a dynamic size of 1 would change the rank");
    }
  }
  if (open.empty()) return reshape(x, kept);
  // Each set of axes comes before its subsets.
  std::vector<Form> forms;
  for (size_t dropped = size_t{1} << open.size(); dropped-- > 0;) {
    Form& form = forms.emplace_back(Form{1, kept});
    for (size_t i = open.size(); i-- > 0;) {
      if ((dropped >> i & 1) == 0) continue;
      form.when *= is_one(kept[open[i]]);
      form.shape.erase(form.shape.begin() + open[i]);
    }
  }
  return {x, forms};
}

Item narrowed(ModelState& state, const Item& item) {
  if (item.kind != Item::Kind::either) return item;
  Item result = item;
  result.forms.clear();
  for (const Form& form : item.forms) {
    const std::optional<bool> applies = known_value(state, form.when);
    if (applies != false) result.forms.push_back({applies ? 1 : form.when, form.shape});
    if (applies == true) break;
  }
  if (result.forms.size() > 1) return result;
  result.kind = Item::Kind::tensor;
  result.tensor = reshape(item.tensor, result.forms.at(0).shape);
  return result;
}

Items in_each_form(ModelState& state, const Item& item, const std::function<Items()>& reader) {
  const std::function<Items(bool)> side = [&](bool) { return reader(); };
  return Branch(state, state.builder.dim(item.forms[0].when, DType::boolean), side, true).run();
}

Val in_usual_form(const Item& item) {
  if (item.kind != Item::Kind::either) return item.tensor;
  for (size_t i = 0; i + 1 < item.forms.size(); ++i)
    refuse_if(item.tensor.builder(), item.forms[i].when,
              "these sizes change the rank of a tensor that a loop or a sequence holds");
  return reshape(item.tensor, item.forms.back().shape);
}

Val as_output(const Item& item) {
  if (item.kind != Item::Kind::either) return item.tensor;
  const size_t rank = std::ranges::max(item.forms, {}, [](const Form& form) { return form.shape.size(); }).shape.size();
  Shape shape(rank);
  Shape absent(rank);
  // From the last form to the first, each takes over where it applies. Those of a lower rank lack the first axes.
  for (auto form = item.forms.rbegin(); form != item.forms.rend(); ++form) {
    const auto chosen = [&](const Dim& own, const Dim& later) {
      return own == later || form->when == 1 ? own : max(form->when * own, (1 - form->when) * later);
    };
    const size_t missing = rank - form->shape.size();
    for (size_t axis = 0; axis < rank; ++axis) {
      shape[axis] = chosen(axis < missing ? 1 : form->shape[axis - missing], shape[axis]);
      absent[axis] = chosen(axis < missing ? 1 : 0, absent[axis]);
    }
  }
  return item.tensor.builder().emit(op::drop_axes, {reshape(item.tensor, shape)}, {{"absent", absent}});
}

}  // namespace ingot::onnx_import
