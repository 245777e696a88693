// The ways to stop, by exit status.
#pragma once

#include <fmt/core.h>

#include "core/base/error.h"

namespace ingot {

/// The user's file or command line is wrong.
template <class... Args>
[[noreturn]] void invalid(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Status::invalid, fmt::format(format, std::forward<Args>(args)...));
}

/// The model is valid, and Ingot cannot do what it needs.
template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Status::unsupported, fmt::format(format, std::forward<Args>(args)...));
}

/// Either of those, where other sizes of the model's inputs might do.
template <class... Args>
[[noreturn]] void refuse_sizes(Status status, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(status, fmt::format(format, std::forward<Args>(args)...), true);
}

/// Ingot broke one of its own rules.
template <class... Args>
[[noreturn]] void bug(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(Status::bug, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace ingot
