#include "frontends/gguf/import.h"

#include "core/support/fail.h"

namespace ingot::gguf {

Imported import_file(const std::string& path, const ImportOptions&) {
  unsupported("{}: GGUF models are not supported yet", path);
}

Bindings read_weights(const std::string& path) { unsupported("{}: GGUF models are not supported yet", path); }

}  // namespace ingot::gguf
