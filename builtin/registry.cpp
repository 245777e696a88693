#include "builtin/registry.h"

#include "backends/cpu/compile.h"
#include "backends/json/target.h"
#include "backends/native/target.h"
#include "backends/reference/target.h"
#include "backends/tape/target.h"
#include "backends/tosa/target.h"
#include "frontends/gguf/frontend.h"
#include "frontends/json/frontend.h"
#include "frontends/onnx/frontend.h"
#include "frontends/tosa/frontend.h"

namespace ingot {

compiler::Registry builtin_registry() {
  compiler::Registry registry;
  registry.add(onnx_import::make_frontend());
  registry.add(gguf::make_frontend());
  registry.add(tosa::make_frontend());
  registry.add(json::make_frontend());

  registry.add(tosa::make_integer_target());
  registry.add(tosa::make_float_target());
  registry.add(tape::make_target());
  registry.add(native::make_target());
  registry.add(json::make_target());
  registry.add(reference::make_target());

  registry.host = tape::kTargetName;
  registry.make_runner = [](const Module& module) { return cpu::make_runner(module); };
  return registry;
}

}  // namespace ingot
