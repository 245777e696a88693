#pragma once

namespace ingot::cpu {

/// Each has its own build of the kernels. Among those of one architecture, a CPU that has one has those before it.
enum class Isa { generic, avx2, avx512, neon };

const char* name_of(Isa isa);
Isa host_isa();

}  // namespace ingot::cpu
