// Sizes and types as text: "2*width + 1", "f32[batch, seq, 64]".
#pragma once

#include <map>

#include "core/ir/graph.h"

namespace ingot::json {

/// Resolves a name in a size expression. Throws for an unknown name.
using SizeLookup = std::function<Dim(const std::string& name)>;

/// Parses integers and names with + - * / %, parentheses, min(), max(), floordiv() and broadcast(). Division rounds
/// down. A name with characters outside [A-Za-z0-9_.#] goes between backticks.
Dim parse_size(std::string_view text, const SizeLookup& lookup);
/// `lookup` is also told the axis.
Type parse_type(std::string_view text, const std::function<Dim(const std::string& name, size_t axis)>& lookup);
DType parse_dtype(const std::string& name);

using Symbols = std::map<std::string, Interval>;

/// What parse_size() reads back. Adds the symbols that it names to `symbols`.
std::string size_text(const Dim& size, Symbols& symbols);
std::string type_text(const Type& type, Symbols& symbols);

}  // namespace ingot::json
