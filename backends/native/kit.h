// The kernels' and the runtime's sources, which `ingot` carries inside it.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "backends/cpu/plan/plan.h"
#include "backends/cpu/runtime/isa.h"

namespace ingot::native {

using Words = std::vector<std::string>;

/// Their texts, by path.
const std::map<std::string_view, std::string_view>& kit_sources();

/// The source files that a model's generated source needs: those beside the headers that they include, directly or not.
Words kernel_sources(std::string_view model, cpu::Isa isa);
/// What runs a model inside a C program: `bare` needs no operating system, and `hosted` adds memory and threads.
Words bare_sources();
inline constexpr const char* kChainSource = "backends/cpu/runtime/chain.cpp";
Words hosted_sources();
/// What an executable adds to the hosted sources, and what one that generates text adds to that.
Words program_sources();
Words text_sources();
inline constexpr const char* kTextMain = "backends/cpu/text/text_main.cpp";

/// A source file that includes each of `paths`.
std::string including(const Words& paths);
/// Replaces each include of the kit by its text, or by nothing after the first time.
std::string amalgamated(std::string_view source);

}  // namespace ingot::native
