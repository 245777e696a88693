// What an ONNX name holds. The IR has only tensors of numbers and of one rank, so the other kinds exist only here.
#pragma once

#include "core/ir/import.h"
#include "core/ops/ops.h"

namespace ingot::onnx_import {

/// One of the shapes that a tensor may have.
struct Form {
  /// 0 or 1. The first form for which it is 1 applies, and for the last it always is.
  Dim when;
  Shape shape;
};

/// A sequence or an optional whose contents are known only at run time, as core/base/containers.h lays it out.
struct Packed {
  Val present, shapes, values;
  /// If not, it is an optional tensor.
  bool is_sequence = true;
  /// The sizes that all its tensors have, with -1 where they may differ; nothing if their rank is not known.
  std::optional<Ints> element = {};
  /// A loop carries it, and it started empty. So it holds only what the loop's body inserts.
  bool is_fresh = false;
};

struct Item {
  enum class Kind {
    none,
    tensor,
    either,     // a tensor whose rank depends on sizes: the elements of `tensor`, in one of `forms`
    list,       // a sequence of known length
    stack,      // a sequence of tensors of one shape, stored as the rows of `tensor`
    appending,  // a sequence that a loop carries: `elements` is what this iteration has appended
    packed,
  };
  Kind kind = Kind::none;
  Val tensor;
  Vals elements;
  std::vector<Form> forms;
  Packed packed;
  /// Of an empty list: the type of what it is for.
  DType dtype = DType::f32;
  /// With `of_values`, it stands for a tensor of strings; with `of_columns`, for a sequence of maps.
  std::shared_ptr<const OutputLabels> labels;

  Item() = default;
  Item(Val value) : kind(value ? Kind::tensor : Kind::none), tensor(value) {}  // NOLINT(google-explicit-constructor)
  Item(Packed contents) : kind(Kind::packed), packed(std::move(contents)) {}   // NOLINT(google-explicit-constructor)
  Item(Kind sequence_kind, Vals list, Val rows = {}) : kind(sequence_kind), tensor(rows), elements(std::move(list)) {}
  Item(Val data, std::vector<Form> shapes) : kind(Kind::either), tensor(data), forms(std::move(shapes)) {}
  Item(Val value, OutputLabels meaning)
      : kind(Kind::tensor), tensor(value), labels(std::make_shared<OutputLabels>(std::move(meaning))) {}

  [[nodiscard]] bool holds_tensor() const { return kind == Kind::tensor || kind == Kind::either; }
  [[nodiscard]] bool holds_strings() const { return labels && !labels->of_values.empty(); }
};

struct Items : std::vector<Item> {
  using vector::vector;
  Items(Val value) : vector{Item(value)} {}                            // NOLINT(google-explicit-constructor)
  Items(const Vals& values) : vector(values.begin(), values.end()) {}  // NOLINT(google-explicit-constructor)
};

}  // namespace ingot::onnx_import
