#pragma once

#include <memory>
#include <string>

#include "backends/cpu/interpreter/interpreter.h"
#include "backends/tape/repack.h"

namespace ingot::tape {

inline constexpr uint32_t kVersion = 2;

bool is_tape(std::string_view bytes);
void write(const std::string& path, const cpu::Compiled& compiled, const std::string& contract);

/// A plan without its weights. Native artifacts carry one, so that they can be inspected and profiled.
std::string plan_bytes(const cpu::Plan& plan);
/// Reads and verifies such a plan, of any format. It may gain sizes at its end, for the defaults of absent fields.
cpu::Plan parse_plan(std::string_view bytes);

struct Tape {
  std::string contract;
  std::unique_ptr<cpu::Interpreter> interpreter;
};

/// Reads the whole file, and verifies it and its checksums. Tapes that are loaded from one file share its bytes.
Tape load(const std::string& path);
/// Verifies all but the checksums. `owner` keeps `bytes` alive.
Tape parse(std::string_view bytes, const std::shared_ptr<const void>& owner,
           std::span<const RetiredLayout> retired = retired_layouts());

/// What a tape stores as `checksums.plan`. `head` is all that comes before its weights.
uint64_t plan_checksum(std::string_view head);

}  // namespace ingot::tape
