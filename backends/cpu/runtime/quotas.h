// The CPU time and the memory that this process may have, as `docker run` and Kubernetes limit them with control
// groups. It uses the C library alone, because it is linked into C programs.
#pragma once

#include <cstdint>

namespace ingot::cpu {

/// In cores, rounded up; INT_MAX without a quota. `self` holds the files `cgroup` and `mountinfo`.
int cpu_quota(const char* self = "/proc/self");
/// In bytes; INT64_MAX without a limit.
int64_t memory_quota(const char* self = "/proc/self");
/// What the machine can give without killing a process, swap included; INT64_MAX if it does not say.
int64_t available_memory();

}  // namespace ingot::cpu
