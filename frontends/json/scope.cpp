#include "frontends/json/scope.h"

#include "core/support/fail.h"
#include "core/support/suggest.h"
#include "core/support/text.h"

namespace ingot::json {
namespace {

template <class Map>
Names visible_names(const Scope* scope, Map Scope::*names) {
  Names known;
  for (; scope != nullptr; scope = scope->outer) {
    for (const auto& entry : scope->*names) known.push_back(entry.first);
  }
  return known;
}

}  // namespace

void Scope::define(const Item& place, const std::string& name, Val value) {
  if (!values.emplace(name, value).second) place.refuse("the name " + display(name) + " is taken already");
}

const Number* Scope::find_number(const std::string& name) const {
  const auto found = numbers.find(name);
  return found != numbers.end() ? &found->second : outer != nullptr ? outer->find_number(name) : nullptr;
}

Dim Scope::named_size(const std::string& name) const {
  const Number* found = find_number(name);
  if (found == nullptr)
    invalid("no size is named {}{}", display(name), suggestion(name, visible_names(this, &Scope::numbers)));
  if (!std::holds_alternative<Dim>(*found)) invalid("{} is not an integer, so it cannot be a size", display(name));
  return std::get<Dim>(*found);
}

Number Scope::number(const Item& item) const {
  if (item.is(Item::Kind::integer) || item.is(Item::Kind::boolean)) return Dim(item.whole);
  if (const Number* named = item.is(Item::Kind::text) ? find_number(item.spelling) : nullptr) return *named;
  if (const std::optional<double> literal = literal_real(item)) return *literal;
  if (!item.is(Item::Kind::text)) item.expected("a number, or a size such as \"2*width\"");
  Dim parsed;
  item.blame([&] { parsed = parse_size(item.spelling, [&](const std::string& name) { return named_size(name); }); });
  return parsed;
}

Dim Scope::size(const Item& item) const {
  const Number found = number(item);
  if (!std::holds_alternative<Dim>(found)) item.expected("an integer");
  return std::get<Dim>(found);
}

int64_t Scope::integer(const Item& item) const { return size(item).value(); }

double Scope::real(const Item& item) const {
  const Number found = number(item);
  return std::holds_alternative<Dim>(found) ? static_cast<double>(integer(item)) : std::get<double>(found);
}

Shape Scope::sizes(const Item& item, size_t length) const {
  Shape shape;
  for (const Item* each : item.one_or_more()) shape.push_back(size(*each));
  if (length > 0 && !item.is(Item::Kind::list)) shape.resize(length, Dim(shape[0]));
  if (length > 0 && shape.size() != length) item.expected(fmt::format("one number, or a list of {}", length));
  return shape;
}

Type Scope::type(const Item& item) const {
  Type parsed;
  item.blame(
      [&] { parsed = parse_type(item.text(), [&](const std::string& name, size_t) { return named_size(name); }); });
  return parsed;
}

Val Scope::find_value(const std::string& name) const {
  const auto found = values.find(name);
  return found != values.end() ? found->second : outer != nullptr ? outer->find_value(name) : Val();
}

Val Scope::value(const Item& name) const {
  if (const Val found = find_value(name.text())) return found;
  name.refuse(fmt::format("no value is named {} before this place{}", display(name.spelling),
                          suggestion(name.spelling, visible_names(this, &Scope::values))));
}

Val Scope::weight(const std::string& name, DType dtype) const {
  const BindingPtr stored = weights.at(name);
  if (!is_float(stored->type.dtype)) return builder.constant(stored, name);
  return builder.constant(weights.as(stored, is_float(dtype) ? dtype : DType::f32), name);
}

Vals Scope::operands(const Item& node) const {
  const Item* given = node.find("in");
  if (given == nullptr) {
    if (!previous) node.refuse("the key \"in\" is missing, and no value comes before this node");
    return {previous};
  }
  const std::vector<const Item*> items = given->one_or_more();
  Vals found;
  std::optional<DType> dtype;
  for (const Item* item : items) {
    const Val value = found.emplace_back(item->is(Item::Kind::text) ? find_value(item->spelling) : Val());
    if (value && dtype.value_or(DType::boolean) == DType::boolean) dtype = value.dtype();
  }
  // The boolean condition of a select must not decide the type of its literal operands.
  const bool is_condition = dtype == DType::boolean && items.size() > 2;
  const DType beside = is_condition ? DType::f32 : dtype.value_or(DType::f32);
  for (size_t i = 0; i < items.size(); ++i) {
    const Item& item = *items[i];
    if (found[i]) continue;
    item.blame([&] {
      const std::string& name = item.spelling;
      if (!item.is(Item::Kind::text) || literal_real(item)) {
        found[i] = builder.constant(inline_tensor(item, {beside, to_shape(nested_shape(item))}));
      } else if (name.starts_with('$')) {
        found[i] = weight(name.starts_with("$/") ? name.substr(2) : prefix + name.substr(1), beside);
      } else if (const Number* named = find_number(name)) {
        const Dim* size = std::get_if<Dim>(named);
        found[i] =
            size != nullptr ? cast(builder.dim(*size), beside) : builder.scalar(beside, std::get<double>(*named));
      } else {
        found[i] = value(item);
      }
    });
  }
  return found;
}

}  // namespace ingot::json
