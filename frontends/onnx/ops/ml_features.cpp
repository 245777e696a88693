// The steps of a scikit-learn pipeline before and after its model.
#include <cmath>

#include "frontends/onnx/labels.h"
#include "frontends/onnx/ops/helpers.h"
#include "frontends/onnx/ops/ml_scores.h"

namespace ingot::onnx_import {
namespace {

constexpr const char* kOnlyNumbers = "the input is numbers, not strings";

/// One value for each feature, or one for all.
Val per_feature(Call& c, std::string_view name, double otherwise) {
  const std::optional<Tensor> values = c.numbers(name);
  return values ? cast(c.builder.constant(*values), DType::f32) : c.builder.scalar(DType::f32, otherwise);
}

Val scaler(Call& c) {
  const DType dtype = c[0].dtype() == DType::f64 ? DType::f64 : DType::f32;
  const Val centred = cast(c[0], dtype) - cast(per_feature(c, "offset", 0), dtype);
  return cast(centred * cast(per_feature(c, "scale", 1), dtype), DType::f32);
}

Val imputer(Call& c) {
  const Val x = c[0];
  const std::optional<Tensor> floats = c.numbers("imputed_value_floats");
  const std::optional<Tensor> integers = c.numbers("imputed_value_int64s");
  const double real = c.real("replaced_value_float", 0);
  const Val whole = c.builder.dim(c.integer("replaced_value_int64", 0));
  const std::optional<Tensor>& values = is_float(x.dtype()) ? floats : integers;
  if (!values) invalid("it has no imputed values for {}", name_of(x.dtype()));
  const Val is_kept = !is_float(x.dtype()) ? logical_not(equal(cast(x, DType::i64), whole))
                      : std::isnan(real)   ? equal(x, x)
                                           : logical_not(equal(x, real));
  return select(is_kept, x, cast(c.builder.constant(*values), x.dtype()));
}

Val normalizer(Call& c) {
  const Val x = cast(c[0], DType::f32);
  const std::string norm = c.choice("norm", {"MAX", "L1", "L2"});
  const Val length = norm == "MAX"  ? reduce(op::reduce_max, x, {-1})
                     : norm == "L1" ? reduce(op::reduce_sum, abs(x), {-1})
                                    : sqrt(reduce(op::reduce_sum, x * x, {-1}));
  return x / select(equal(length, 0), 1, length);
}

Val one_hot_encoder(Call& c) {
  const std::optional<Tensor> categories = c.numbers("cats_int64s");
  if (!categories) unsupported("categories that are strings are not supported");
  const Val matches = equal(unsqueeze(cast(c[0], DType::i64), -1), c.builder.constant(*categories));
  if (!c.flag("zeros", true)) c.require(reduce(op::reduce_max, matches, {-1}), "its input has an unknown category");
  return cast(matches, DType::f32);
}

/// For each element, the index of the last key that equals it, or else the number of keys. NaN equals NaN.
Val key_indices(Call& c, const Tensor& table) {
  const Val x = unsqueeze(c[0], -1);
  const Val keys = cast(flatten(c.builder.constant(table)), x.dtype());
  const Val matches =
      is_float(x.dtype()) ? equal(x, keys) | logical_not(equal(x, x) | equal(keys, keys)) : equal(x, keys);
  const Val index = squeeze(reduce(op::reduce_max, select(matches, iota(c.builder, table.count()), -1), {-1}), -1);
  return select(less(index, 0), c.builder.dim(table.count()), index);
}

/// The first of these attributes that the node has.
std::optional<Tensor> first_numbers(Call& c, std::initializer_list<std::string_view> names) {
  std::optional<Tensor> found;
  for (const std::string_view name : names) {
    if (const std::optional<Tensor> own = c.texts(name).empty() ? c.numbers(name) : std::nullopt; !found) found = own;
  }
  return found;
}

Items encoded_as_strings(Call& c, const Tensor& keys, std::vector<std::string> texts) {
  if (std::ssize(texts) != keys.count()) invalid("it has {} keys and {} values", keys.count(), texts.size());
  const std::vector<std::string> stated = c.texts("default_tensor");
  texts.push_back(c.text("default_string", stated.empty() ? "_Unused" : stated[0].c_str()));
  return {Item(key_indices(c, keys), OutputLabels{texts})};
}

Items label_encoder(Call& c) {
  for (const char* name : {"default_int64", "default_float", "default_string"}) c.attribute(name);
  if (const std::vector<std::string> classes = c.texts("classes_strings"); !classes.empty())
    return encoded_as_strings(
        c, Tensor::of_integers(DType::i64, {std::ssize(classes)}, axis_range(0, std::ssize(classes))), classes);
  const std::optional<Tensor> keys = first_numbers(c, {"keys_tensor", "keys_int64s", "keys_floats"});
  if (!keys) unsupported("keys that are strings are not supported");
  for (const char* name : {"values_strings", "values_tensor"}) {
    if (!c.texts(name).empty()) return encoded_as_strings(c, *keys, c.texts(name));
  }
  const std::optional<Tensor> values = first_numbers(c, {"values_tensor", "values_int64s", "values_floats"});
  if (!values || values->count() != keys->count()) invalid("expected a value for each of its {} keys", keys->count());
  const std::optional<Tensor> stated = c.numbers("default_tensor");
  const Val otherwise = stated                      ? c.builder.constant(*stated)
                        : is_float(values->dtype()) ? c.builder.scalar(DType::f32, c.real("default_float", -0.0))
                                                    : c.builder.dim(c.integer("default_int64", -1));
  const Val table = concat({flatten(c.builder.constant(*values)), reshape(cast(otherwise, values->dtype()), {1})}, 0);
  return gather(table, key_indices(c, *keys), 0);
}

Items category_mapper(Call& c) {
  c.attribute("default_int64");
  const std::optional<Tensor> keys = c.numbers("cats_int64s");
  if (!keys) invalid("the attribute cats_int64s is missing");
  return encoded_as_strings(c, *keys, c.texts("cats_strings"));
}

Val feature_vectorizer(Call& c) {
  const Ints widths = c.ints("inputdimensions");
  Vals parts = c.tensors();
  if (widths.size() != parts.size()) invalid("it has {} inputs and {} inputdimensions", parts.size(), widths.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    const Val rows = with_rank(parts[i], std::max<int64_t>(parts[i].rank(), 2));
    const Dim own = product(rows.shape(), 1);
    parts[i] = pad_axis(cast(reshape(rows, {rows.dim(0), own}), DType::f32), 1, 0, widths[i] - own);
  }
  return concat(parts, 1);
}

Items zip_map(Call& c) {
  const Classes keys(c, "classlabels_int64s");
  const Val rows = feature_rows(c);
  c.builder.require_equal(rows.dim(1), keys.count(), "the numbers of columns and of labels");
  return {Item(rows, OutputLabels{{}, keys.texts()})};
}

}  // namespace

Operators ml_feature_operators() {
  return {
      {"Scaler", scaler},
      {"Imputer", imputer},
      {"Normalizer", normalizer},
      {"Binarizer",
       [](Call& c) {
         return cast(less(c.real("threshold", 0), is_float(c[0].dtype()) ? c[0] : cast(c[0], DType::f64)),
                     c[0].dtype());
       }},
      {"OneHotEncoder", one_hot_encoder, kOnlyNumbers},
      {"LabelEncoder", label_encoder, kOnlyNumbers},
      {"CategoryMapper", category_mapper, kOnlyNumbers},
      {"ArrayFeatureExtractor",
       [](Call& c) { return gather(with_rank(c[0], std::max<int64_t>(c[0].rank(), 2)), flatten(c[1]), -1); }},
      {"FeatureVectorizer", feature_vectorizer},
      {"ZipMap", zip_map, "gives its input, with the keys in the contract"},
  };
}

}  // namespace ingot::onnx_import
