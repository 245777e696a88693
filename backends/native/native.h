#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "backends/cpu/plan/plan.h"
#include "backends/cpu/runtime/isa.h"
#include "core/base/file.h"

namespace ingot::native {

struct BuildOptions {
  std::string cpu = "host";
  std::string emit = "exe";
  /// Empty for $CXX, or else `c++`.
  std::string compiler;
  /// What a library's symbols start with. Empty for the output's stem.
  std::string prefix;

  bool operator==(const BuildOptions&) const = default;
  /// Source for a microcontroller, with no operating system, and as little code and memory as may be.
  [[nodiscard]] bool is_small() const { return emit == "source" && cpu == "generic"; }
};

std::vector<std::string> cpu_choices();
std::vector<std::string> emit_choices();

/// The builds of the kernels that the artifact holds, least demanding first.
std::vector<cpu::Isa> isas_of(const BuildOptions& options);
/// For the contract.
std::string isa_name(const BuildOptions& options);
/// The output's name where the user gives none.
std::string default_name(const std::string& stem, const BuildOptions& options);
/// A C identifier.
std::string prefix_of(const std::string& path, const BuildOptions& options);

/// The plan as C++, for any one ISA. It defines that ISA's `kModel`.
std::string generate_source(const cpu::Plan& plan, bool is_small = false);

/// Writes an executable, or what else `options` ask for, at `path`. A library's header goes beside it.
void build(const std::string& path, const cpu::Compiled& compiled, const std::string& contract,
           const BuildOptions& options);

/// What firmware adds to a model's source and to its header.
struct SourceAdditions {
  std::string definitions, declarations;
};
/// Fills the files of --emit source, in the order of files_written(), and leaves them to the caller to commit.
void write_source(std::deque<OutputFile>& files, const std::string& folder, const cpu::Compiled& compiled,
                  const std::string& contract, const BuildOptions& options, const SourceAdditions& additions = {});
bool is_generated_source(const std::string& path);

/// The files that build() writes.
std::vector<std::string> files_written(const std::string& path, const BuildOptions& options);

/// What the headers and sources that build() writes start with.
inline constexpr std::string_view kSourceMark = "// A model compiled by Ingot";

/// An executable ends in this, then a checksum of all before it. `strip` and its like drop both.
inline constexpr std::string_view kChecksumMarker = "INGOTSUM";
enum class Checksum { absent, right, wrong };
Checksum checksum_of(std::string_view artifact);

/// What build() was given as the contract, and a NUL, inside an executable or a library that Ingot made.
std::optional<std::string_view> contract_section(std::string_view artifact);

inline constexpr std::string_view kContractSection = ".ingot_contract";

}  // namespace ingot::native
