#include "frontends/json/weights.h"

#include <cmath>
#include <filesystem>

#include "core/support/fail.h"
#include "core/support/suggest.h"
#include "core/support/text.h"
#include "frontends/json/sizes.h"

namespace ingot::json {
namespace {

void collect(const Item& values, std::span<const int64_t> shape, std::vector<const Item*>& numbers) {
  if (shape.empty()) return numbers.push_back(&values);
  if (std::ssize(values.list()) != shape[0])
    values.refuse(fmt::format("expected {} elements here, found {}", shape[0], values.children.size()));
  for (const Item& part : values.children) collect(part, shape.subspan(1), numbers);
}

Tensor named_tensor(const Item& entry) {
  if (!entry.is(Item::Kind::object)) return inline_tensor(entry, {DType::f32, to_shape(nested_shape(entry))});
  entry.allow_only({"type", "values"});
  const Type type = parse_type(entry.at("type").text(), [](const std::string& name, size_t) -> Dim {
    invalid("a weight's sizes are numbers, and {} is a name", display(name));
  });
  return inline_tensor(entry.at("values"), type);
}

}  // namespace

Ints nested_shape(const Item& values) {
  Ints shape;
  for (const Item* item = &values; item->is(Item::Kind::list); item = item->children.data()) {
    shape.push_back(std::ssize(item->children));
    if (item->children.empty()) break;
  }
  return shape;
}

std::optional<double> literal_real(const Item& item) {
  if (item.is_number() || item.is(Item::Kind::boolean)) return item.number;
  const std::string word = item.is(Item::Kind::text) ? lower_case(item.spelling) : "";
  if (word == "inf" || word == "-inf" || word == "nan") return std::strtod(word.c_str(), nullptr);
  return std::nullopt;
}

Tensor inline_tensor(const Item& values, const Type& type) {
  const Ints written = nested_shape(values);
  const Ints shape = to_ints(type.shape);
  if (!written.empty() && written != shape && written != Ints{element_count(shape)})
    values.refuse(fmt::format("expected the values of {}, found {} of them", type.text(), to_text(written)));
  if (std::ssize(shape) > kMaxRank) unsupported("the rank is past the limit of {}", kMaxRank);
  std::vector<const Item*> numbers;
  collect(values, written, numbers);
  Tensor tensor(type.dtype, {std::ssize(numbers)});
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const Item& item = *numbers[i];
    if (is_float(type.dtype)) {
      const std::optional<double> real = literal_real(item);
      tensor.set_real(i, real ? *real : item.real());
    } else {
      const int64_t most = type.dtype == DType::boolean ? 1 : highest_integer(type.dtype);
      tensor.set_integer(i, item.is(Item::Kind::boolean) ? item.whole : item.integer(lowest_integer(type.dtype), most));
    }
  }
  return written.empty() ? tensor.strided(shape, Ints(shape.size(), 0)) : tensor.reshaped(shape);
}

BindingPtr Weights::as(const BindingPtr& weight, DType dtype) {
  BindingPtr& known = retyped_[{weight, dtype}];
  if (known) return known;
  if (weight->type.dtype != DType::u8) return known = converted(weight, dtype);
  const Tensor bytes = weight->load();
  return known = Binding::of(bytes.viewed_as(dtype, bytes.shape()));
}

void Weights::open() {
  is_open_ = true;
  if (const Item* tensors = root_.find("tensors")) {
    for (const Item& entry : tensors->members())
      entry.blame([&] { own_[entry.key] = Binding::of(named_tensor(entry)); });
  }
  const Item* named = root_.find("weights");
  for (const Item* file : named != nullptr ? named->one_or_more() : std::vector<const Item*>()) {
    if (options_.rebind && !std::filesystem::exists(file->path())) {
      absent_files_.push_back(file->path());
    } else {
      file->blame([&] { own_.merge(read_(files.emplace_back(file->path()))); });
    }
  }
}

BindingPtr Weights::find(const std::string& name, const BindingPtr& given) {
  if (!is_open_) open();
  BindingPtr& chosen = chosen_[name];
  if (chosen) return chosen;
  const auto own = own_.find(name);
  chosen = given ? given : own != own_.end() ? own->second : nullptr;
  return chosen = options_.rebind ? options_.rebind(name, chosen) : chosen;
}

BindingPtr Weights::at(const std::string& name, const BindingPtr& given) {
  if (BindingPtr found = find(name, given)) return found;
  if (!absent_files_.empty()) invalid("--weights has no {}, and {} is not there", display(name), join(absent_files_));
  Names known;
  for (const auto& [each, weight] : own_) known.push_back(each);
  const bool has_none = known.empty() && !options_.rebind;
  invalid("no weight is named {}{}", display(name),
          has_none ? "; name a file under \"weights\", or give one with --weights" : suggestion(name, known));
}

}  // namespace ingot::json
