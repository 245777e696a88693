// The limits of one rendering, and its errors. A template comes with a model, so it may be hostile.
#pragma once

#include "core/text/unicode.h"

namespace ingot::text::jinja {

inline constexpr int64_t kMaxSteps = 20'000'000;
inline constexpr size_t kMaxTextBytes = 16 << 20;
inline constexpr size_t kMaxSourceBytes = 1 << 20;
/// Of tags, expressions and macro calls together; and of lists.
inline constexpr int kMaxNesting = 500;

/// While it lives, it is the thread's current one, so that no value has to carry it.
struct Rendering {
  explicit Rendering(const Unicode& tables);
  Rendering(const Rendering&) = delete;
  Rendering& operator=(const Rendering&) = delete;
  ~Rendering();

  static Rendering& current();

  const Unicode& unicode;
  int line = 1;
  int nesting = 0;
  int64_t steps = 0;
};

/// All work and all allocation is counted, so the one limit bounds time and memory, alike on every machine.
void spend(size_t steps);
inline void spend_on_bytes(size_t bytes) { spend(1 + bytes / 16); }
void check_nesting(int nesting);

/// One more level of recursion.
struct Nested {
  Nested();
  Nested(const Nested&) = delete;
  Nested& operator=(const Nested&) = delete;
  ~Nested() { --Rendering::current().nesting; }
};

/// For what is an error in Jinja too.
[[noreturn]] void fail(std::string_view problem);
/// For what Jinja may know, and Ingot does not.
[[noreturn]] void refuse(std::string_view feature);
[[noreturn]] void exceed(int64_t limit, std::string_view unit);

}  // namespace ingot::text::jinja
