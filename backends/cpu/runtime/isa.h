#pragma once

namespace ingot::cpu {

/// Instruction sets, each with its own build of the kernels. On x86, each includes the ones before it.
enum class Isa { generic, avx2, avx512, neon };

const char* name_of(Isa isa);
Isa host_isa();
constexpr bool may_use_pairs(Isa isa) { return isa == Isa::avx2 || isa == Isa::avx512; }

}  // namespace ingot::cpu
