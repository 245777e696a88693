#pragma once

#include <string>

namespace ingot {

/// Logged, recorded in the contract, and fatal under --strict.
struct Warning {
  std::string code;
  std::string message;
  std::string hint;
};

}  // namespace ingot
