// The user's C++ compiler. What does not depend on the model is built once and cached.
#pragma once

#include <filesystem>

#include "backends/native/kit.h"
#include "backends/native/native.h"

namespace ingot::native {

Words operator+(Words first, const Words& second);

/// What compiles kernels for an ISA.
Words kernel_flags(cpu::Isa isa);

/// One object file.
struct Unit {
  /// How long it takes to compile.
  enum class Length : uint8_t { brief, medium, longest };

  std::string name;
  std::string source;
  Words flags;
  Length length;
  bool depends_on_model = false;
};

class Toolchain {
 public:
  /// Works in `folder`. Refuses a compiler for another architecture than `options` ask for.
  Toolchain(const BuildOptions& options, std::filesystem::path folder);

  /// Returns the objects' paths, in the same order.
  [[nodiscard]] Words compile(const std::vector<Unit>& units) const;
  void link(const Words& arguments) const;
  /// Runs one of the compiler's companions, such as `ar`.
  void run_tool(const std::string& name, const Words& arguments) const;

 private:
  /// Returns what it printed.
  std::string run(const Words& command) const;
  void require_architecture(const BuildOptions& options) const;

  Words compiler_;
  Words own_flags_;
  std::filesystem::path folder_;
  /// A hash of the compiler and of the sources that it is given.
  std::string key_;
};

}  // namespace ingot::native
