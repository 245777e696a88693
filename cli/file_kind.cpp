#include "cli/file_kind.h"

#include "backends/native/native.h"
#include "backends/tape/tape.h"
#include "core/base/file.h"
#include "core/support/fail.h"
#include "core/support/text.h"
#include "core/tosa/graph.h"
#include "frontends/json/document.h"

namespace ingot::cli {

FileKind kind_of(const std::string& path) {
  // Without a mapping, which fails if the tape is being copied over just now.
  if (tape::is_tape(file_start(path, 8))) return FileKind::tape;
  const MappedFile file(path);
  const std::string_view bytes = file.bytes();
  if (tosa::has_identifier(bytes)) return FileKind::tosa;
  if (native::contract_section(bytes)) return FileKind::native;
  if (bytes.starts_with("\177ELF")) invalid("{}: this executable is cut off, or Ingot did not make it", path);
  if (bytes.starts_with("GGUF")) return FileKind::gguf;
  if (bytes.starts_with("\x93NUMPY")) invalid("{}: expected a model, found a NumPy array", path);
  if (bytes.starts_with("PK\3\4"))
    invalid("{}: expected a model, found a zip archive; a PyTorch checkpoint must be exported to ONNX", path);
  return json::looks_like_json(bytes) || lower_case(path).ends_with(".json") ? FileKind::json : FileKind::onnx;
}

}  // namespace ingot::cli
