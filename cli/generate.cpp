#include "cli/generate.h"

#include "core/support/fail.h"

namespace ingot::cli {

Status generate(const std::vector<std::string>&) { unsupported("GGUF models are not supported yet"); }
Status tokenize(const std::vector<std::string>&) { unsupported("GGUF models are not supported yet"); }

}  // namespace ingot::cli
