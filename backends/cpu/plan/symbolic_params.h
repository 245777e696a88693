// A kernel's parameters as Dims, whose arithmetic refuses to overflow.
#pragma once

#include "backends/cpu/plan/plan.h"
#include "core/ir/dim.h"

namespace ingot::cpu {

/// Calls `visit` with the kernel's parameters, all zero.
template <class Visit>
void with_params(Kernel kernel, Visit visit) {
  switch (kernel) {
#define X(name, Params) \
  case Kernel::name: return visit(Params<Dim>{});
    INGOT_KERNELS(X)
#undef X
  }
}

/// The same, with the values that a call has at these sizes.
template <class Visit>
void with_params(const Instruction& call, const int64_t* sizes, Visit visit) {
  with_params(call.kernel, [&](auto params) {
    auto slot = call.params.begin();
    params.visit([&](auto&... field) { ((field = sizes[*slot++]), ...); });
    visit(params);
  });
}

}  // namespace ingot::cpu
