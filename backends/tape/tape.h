#pragma once

#include <memory>
#include <string>

#include "backends/cpu/interpreter/interpreter.h"

namespace ingot::tape {

inline constexpr uint32_t kVersion = 1;

bool is_tape(std::string_view bytes);
void write(const std::string& path, const cpu::Compiled& compiled, const std::string& contract);

struct Tape {
  std::string contract;
  std::unique_ptr<cpu::Interpreter> interpreter;
};

/// Verifies the file. The weights are mapped, not read.
Tape load(const std::string& path);

}  // namespace ingot::tape
