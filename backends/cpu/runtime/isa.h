#pragma once

namespace ingot::cpu {

/// Each has its own build of the kernels. A CPU that has one has those before it.
enum class Isa { generic, avx2, avx512 };

const char* name_of(Isa isa);
Isa host_isa();

}  // namespace ingot::cpu
