#pragma once

#include <random>
#include <string>

namespace ingot::fuzz {

using Random = std::minstd_rand;

/// Gives an aligned integer a value at some edge.
void set_a_number(Random& random, std::string& bytes);
/// Changes an attribute, a shape, a type, an operator or an edge.
void change_onnx(Random& random, std::string& bytes);
/// Changes, drops or copies one value.
void change_json(Random& random, std::string& bytes);

}  // namespace ingot::fuzz
