// Lets a program that must outlive Ctrl-C, such as Python, end long work by an exception.
#pragma once

namespace ingot {

/// It may throw anything but an Error. It is called very often.
inline thread_local void (*interruption_check)() = nullptr;

inline void interruption_point() {
  if (interruption_check != nullptr) interruption_check();
}

}  // namespace ingot
