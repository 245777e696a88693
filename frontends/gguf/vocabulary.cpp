#include "frontends/gguf/vocabulary.h"

#include <utf8proc.h>

#include <algorithm>

#include "core/text/tokenizer.h"
#include "frontends/gguf/settings.h"

namespace ingot::gguf {
namespace {

using text::CharClass;

constexpr int32_t kCodePoints = 0x110000;

CharClass class_of(int32_t code) {
  if ((code >= '\t' && code <= '\r') || code == 0x85) return CharClass::space;
  const std::string_view category = utf8proc_category_string(code);
  switch (category[0]) {
    case 'L':
      return category == "Ll"                       ? CharClass::lower
             : category == "Lu" || category == "Lt" ? CharClass::upper
                                                    : CharClass::caseless;
    case 'M': return CharClass::mark;
    case 'N': return CharClass::number;
    case 'P': return CharClass::punctuation;
    case 'S': return CharClass::symbol;
    case 'Z': return CharClass::space;
    default: return category == "Cn" ? CharClass::unassigned : CharClass::control;
  }
}

std::vector<uint32_t> class_runs() {
  std::vector<uint32_t> runs;
  for (int32_t code = 0; code < kCodePoints; ++code) {
    const auto kind = static_cast<uint32_t>(class_of(code));
    if (runs.empty() || (runs.back() & 0xFF) != kind) runs.push_back(code << 8 | kind);
  }
  return runs;
}

std::vector<uint32_t> folds(bool lowers, bool strips_accents) {
  std::vector<uint32_t> pairs;
  for (int32_t code = 1; code < kCodePoints; ++code) {
    int32_t parts[8] = {code};
    const auto count =
        strips_accents ? utf8proc_decompose_char(code, parts, std::size(parts), UTF8PROC_DECOMPOSE, nullptr) : 1;
    for (int i = 0; i < count; ++i) {
      const bool is_accent = strips_accents && utf8proc_category(parts[i]) == UTF8PROC_CATEGORY_MN;
      const int32_t part = is_accent ? 0 : lowers ? utf8proc_tolower(parts[i]) : parts[i];
      if (part != code) pairs.insert(pairs.end(), {static_cast<uint32_t>(code), static_cast<uint32_t>(part)});
    }
  }
  return pairs;
}

std::vector<uint32_t> cases() {
  std::vector<uint32_t> rows;
  for (int32_t code = 0x80; code < kCodePoints; ++code) {
    // utf8proc maps case only to single characters. If the upper case has several (ß gives SS), so has the case-folded
    // form, which is how that is detected.
    int32_t parts[4];
    const bool has_long_capital =
        utf8proc_isupper(code) == 0 &&
        utf8proc_decompose_char(code, parts, std::size(parts), UTF8PROC_CASEFOLD, nullptr) > 1;
    const int32_t row[] = {code, utf8proc_tolower(code), has_long_capital ? 0 : utf8proc_toupper(code),
                           has_long_capital ? 0 : utf8proc_totitle(code)};
    if (std::ranges::count(row, code) != std::ssize(row)) rows.insert(rows.end(), std::begin(row), std::end(row));
  }
  return rows;
}

/// What `left` and `right` compose in NFC, or 0.
int32_t composition_of(int32_t left, int32_t right) {
  int32_t both[] = {left, right};
  const auto count = utf8proc_normalize_utf32(both, 2, utf8proc_option_t(UTF8PROC_COMPOSE | UTF8PROC_STABLE));
  return count == 1 ? both[0] : 0;
}

void add_composition(text::Metadata::Lists& tables) {
  constexpr int32_t kFirstHangul = 0xAC00, kLastHangul = 0xD7A3;
  const auto add = [&](const char* key, std::initializer_list<int32_t> row) {
    tables[key].insert(tables[key].end(), row.begin(), row.end());
  };
  for (int32_t code = 1; code < kCodePoints; ++code) {
    if (const int32_t rank = utf8proc_get_property(code)->combining_class)
      add(text::kCombiningClassesKey, {code, rank});
    int32_t parts[8];
    const auto count = utf8proc_decompose_char(code, parts, std::size(parts), UTF8PROC_DECOMPOSE, nullptr);
    if (parts[0] == code || (code >= kFirstHangul && code <= kLastHangul)) continue;
    for (int i = 0; i < count; ++i) add(text::kDecompositionsKey, {code, parts[i]});
    if (count < 2) continue;
    int32_t left = parts[0];
    for (int i = 1; i + 1 < count; ++i) left = composition_of(left, parts[i]);
    if (composition_of(left, parts[count - 1]) == code) add(text::kCompositionsKey, {left, parts[count - 1], code});
  }
}

}  // namespace

std::string make_vocabulary(const text::Metadata& metadata, text::Metadata::Lists tables) {
  const std::string_view model = metadata.string("tokenizer.ggml.model");
  const bool has_template = metadata.has("tokenizer.chat_template");
  if (model != "llama" || has_template) tables[text::kClassesKey] = class_runs();
  if (has_template) tables[text::kCasesKey] = cases();
  if (metadata.has(text::kComposesKey)) add_composition(tables);
  if (model == "bert") {
    const int64_t lowers = metadata.integer("tokenizer.ggml.normalizer.lowercase", 1);
    tables[text::kFoldsKey] =
        folds(lowers != 0, metadata.integer("tokenizer.ggml.normalizer.strip_accents", lowers) != 0);
  }
  constexpr std::string_view kKept[] = {"tokenizer.ggml.", "tokenizer.chat_template", "general.architecture",
                                        "general.sampling.", "ingot."};
  std::string vocabulary = metadata.excerpt(kKept, tables);
  const text::Tokenizer refuses_what_it_cannot_read(vocabulary);
  refuse_unknown_tokenizer_settings(metadata);
  return vocabulary;
}

}  // namespace ingot::gguf
