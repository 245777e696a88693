#include "frontends/json/safetensors.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/json/document.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::json {
namespace {

using Code = std::pair<DType, std::string_view>;
constexpr Code kCodes[] = {{DType::boolean, "BOOL"},  {DType::i8, "I8"},
                           {DType::u8, "U8"},         {DType::i16, "I16"},
                           {DType::u16, "U16"},       {DType::i32, "I32"},
                           {DType::u32, "U32"},       {DType::i64, "I64"},
                           {DType::u64, "U64"},       {DType::f16, "F16"},
                           {DType::f32, "F32"},       {DType::bf16, "BF16"},
                           {DType::f64, "F64"},       {DType::f8e4m3fn, "F8_E4M3"},
                           {DType::f8e5m2, "F8_E5M2"}};

Tensor tensor_of(const Item& entry, std::string_view data, const std::shared_ptr<MappedFile>& file) {
  const Code* code = std::ranges::find(kCodes, entry.at("dtype").text(), &Code::second);
  if (code == std::end(kCodes)) unsupported("its type {} is not supported", display(entry.at("dtype").text()));
  Ints shape;
  for (const Item& size : entry.at("shape").list()) shape.push_back(size.integer(0));
  if (std::ssize(shape) > kMaxRank) unsupported("its rank is past the limit of {}", kMaxRank);
  const std::vector<Item>& offsets = entry.at("data_offsets").list();
  const int64_t bytes = element_count(shape) * size_of(code->first);
  if (offsets.size() != 2 || offsets[1].integer(0) - offsets[0].integer(0) != bytes)
    invalid("its offsets do not fit its shape");
  if (offsets[1].whole > std::ssize(data)) invalid("the file is cut off before its end");
  return {code->first, shape, data.data() + offsets[0].whole, file};
}

}  // namespace

bool safetensors_has(DType dtype) { return std::ranges::count(kCodes, dtype, &Code::first) > 0; }

Bindings read_safetensors(const std::string& path) {
  const auto file = std::make_shared<MappedFile>(path);
  std::string_view bytes = file->bytes();
  uint64_t length = 0;
  if (bytes.starts_with("version https://git-lfs")) invalid("{}: this is a Git LFS pointer; run git lfs pull", path);
  if (bytes.size() <= sizeof length || bytes[sizeof length] != '{')
    invalid("{}: expected weights as .safetensors, .npz or GGUF", path);
  std::memcpy(&length, bytes.data(), sizeof length);
  bytes.remove_prefix(sizeof length);
  if (length > bytes.size()) invalid("{}: the file is cut off inside its header", path);
  const Item header = parse(bytes.substr(0, length), path);
  Bindings weights;
  for (const Item& entry : header.members()) {
    if (entry.key == "__metadata__") continue;
    entry.blame([&] { weights[entry.key] = Binding::of(tensor_of(entry, bytes.substr(length), file)); },
                "tensor " + display(entry.key));
  }
  return weights;
}

void write_safetensors(OutputFile& file, const Bindings& weights) {
  // The format allows no gaps, so wider types go first to keep every tensor aligned.
  std::vector<std::pair<std::string, BindingPtr>> order(weights.begin(), weights.end());
  std::ranges::stable_sort(order, std::greater(), [](const auto& each) { return size_of(each.second->type.dtype); });
  std::vector<std::string> entries;
  int64_t end = 0;
  for (const auto& [name, weight] : order) {
    const auto& [dtype, shape] = weight->type;
    const int64_t begin = std::exchange(end, end + product(shape).value() * size_of(dtype));
    entries.push_back(
        fmt::format(R"({}:{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})", quoted(name),
                    safetensors_has(dtype) ? std::ranges::find(kCodes, dtype, &Code::first)->second : "U8",
                    to_text(shape), begin, end));
  }
  std::string header = "{" + join(entries, ",") + "}";
  header.append(-header.size() % sizeof(uint64_t), ' ');
  const uint64_t length = header.size();
  file.write({reinterpret_cast<const char*>(&length), sizeof length});
  file.write(header);
  for (const auto& [name, weight] : order) file.write(weight->load().bytes());
}

}  // namespace ingot::json
