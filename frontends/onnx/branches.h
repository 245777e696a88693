// Choices that are made at run time: an If, and a tensor whose rank depends on sizes. A node that reads such a tensor
// is compiled for each of its forms, until the results agree in rank again.
#pragma once

#include "frontends/onnx/scope.h"

namespace ingot::onnx_import {

/// Compiles `side(true)` and `side(false)`, of which `condition` picks one. A side that is invalid becomes a refusal at
/// run time, as it would in ONNX Runtime.
Items branch(ModelState& state, Val condition, const std::function<Items(bool)>& side);

/// `x` without the axes that are 1 when the program runs.
Item without_ones(Val x);

/// The item without the forms that cannot apply where the builder now is. With one left, it is a plain tensor.
Item narrowed(ModelState& state, const Item& item);
/// Compiles `reader` with the item's first form, and without it.
Items in_each_form(ModelState& state, const Item& item, const std::function<Items()>& reader);
/// The item in its last form. The others are refused at run time.
Val in_usual_form(const Item& item);
/// The item as an output of the program, with the rank of the form that applies.
Val as_output(const Item& item);

}  // namespace ingot::onnx_import
