#pragma once

#include <string>

#include "core/ir/module.h"

namespace ingot {

enum class Detail {
  program,    // what the program hash covers
  annotated,  // also source nodes and the values of scalar constants, as comments
};

/// The IR's text form.
std::string print(const Module& module, Detail detail = Detail::annotated);
std::string print(const Attribute& attribute);

}  // namespace ingot
