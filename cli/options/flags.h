#pragma once

#include "cli/commands/commands.h"

namespace ingot::cli {

/// Where the options store their values.
struct Flags {
  Invocation call;
  CompileFlags compile = {};
  RunFlags run = {};
  InspectFlags inspect = {};
  ProfileFlags profile = {};
  CheckFlags check = {};
  /// The arguments of --const, which are read together.
  Strings constants = {};
  std::string config = {}, preset = {}, shell = {};
  bool quiet = false, verbose = false;
};

}  // namespace ingot::cli
