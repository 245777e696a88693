#include "core/text/tokenizer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <functional>
#include <queue>

#include "core/base/error.h"
#include "core/text/stop_tokens.h"

namespace ingot::text {
namespace {

/// SentencePiece writes a space as this, and GGUF's WordPiece starts a word with it.
constexpr std::string_view kWordStart = "\xE2\x96\x81";
const std::string kKey = "tokenizer.ggml.";

/// Byte-level BPE spells each byte as a printable character: itself if it is one, else the next from 256 on.
constexpr std::array<char32_t, 256> kByteLetters = [] {
  std::array<char32_t, 256> letters{};
  for (char32_t byte = 0, next = 256; byte < 256; ++byte) {
    letters[byte] = (byte > 32 && byte < 127) || (byte > 160 && byte != 173) ? byte : next++;
  }
  return letters;
}();

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at; (at = text.find(from)) != std::string_view::npos; text.remove_prefix(at + from.size())) {
    result.append(text.substr(0, at)).append(to);
  }
  return result.append(text);
}

using MergeCost = std::function<std::optional<double>(std::string_view left, std::string_view right)>;

/// Starts from characters, and joins the cheapest pair of neighbours, the leftmost of equals, until none can be joined.
std::vector<std::string_view> merged(std::string_view text, const MergeCost& cost) {
  std::vector<std::string_view> parts;
  for (; !text.empty(); text.remove_prefix(parts.back().size())) parts.push_back(first_character(text).bytes);
  const int64_t count = std::ssize(parts);
  std::vector<int64_t> before(count + 1);
  std::vector<int64_t> after(count);
  using Pair = std::tuple<double, int64_t, size_t>;  // cost, left part, bytes of both
  std::priority_queue<Pair, std::vector<Pair>, std::greater<>> pairs;
  const auto offer = [&](int64_t left) {
    if (left < 0 || after[left] == count) return;
    const std::string_view right = parts[after[left]];
    if (const std::optional<double> price = cost(parts[left], right))
      pairs.emplace(*price, left, parts[left].size() + right.size());
  };
  for (int64_t i = 0; i < count; ++i) {
    before[i] = i - 1;
    after[i] = i + 1;
    offer(i);
  }
  while (!pairs.empty()) {
    const auto [price, left, bytes] = pairs.top();
    pairs.pop();
    const int64_t right = after[left];
    if (parts[left].empty() || right == count || parts[left].size() + parts[right].size() != bytes) continue;  // stale
    parts[left] = {parts[left].data(), bytes};
    parts[right] = {};
    after[left] = after[right];
    before[after[left]] = left;
    offer(before[left]);
    offer(left);
  }
  std::erase(parts, "");
  return parts;
}

std::string_view pre_tokenizer_name(const Metadata& metadata) {
  if (metadata.string(kKey + "model") == "gemma4") return "gemma4";
  // All models of this architecture share one.
  if (metadata.string("general.architecture", "") == "gptneox") return metadata.string(kKey + "pre", "gpt-neox");
  return metadata.string(kKey + "pre");
}

bool looks_like_marker(std::string_view text) {
  return text.size() > 2 && text.find_first_of("<[") != std::string_view::npos;
}

/// The ranges that BERT's tokenizer takes for Chinese characters.
bool is_ideograph(char32_t code) {
  constexpr std::pair<char32_t, char32_t> kRanges[] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},
                                                       {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF},
                                                       {0x2F800, 0x2FA1F}};
  return std::ranges::any_of(kRanges, [&](const auto& range) { return code >= range.first && code <= range.second; });
}

std::vector<std::string> bert_words(const std::vector<Char>& text) {
  std::vector<std::string> words(1);
  for (const Char& c : text) {
    if (c.kind == CharClass::control || c.code == 0xFFFD) continue;
    const bool stands_alone =
        c.kind == CharClass::punctuation || (c.code < 0x7F && c.kind == CharClass::symbol) || is_ideograph(c.code);
    if (stands_alone) words.emplace_back();
    if (c.kind != CharClass::space) words.back() += c.bytes;
    if (stands_alone || c.kind == CharClass::space) words.emplace_back();
  }
  std::erase(words, "");
  return words;
}

}  // namespace

Tokenizer::Tokenizer(std::string_view vocabulary)
    : metadata_(vocabulary),
      unicode_(metadata_),
      composer_(metadata_),
      texts_(metadata_.strings(kKey + "tokens")),
      scores_(metadata_.reals(kKey + "scores")),
      roles_(metadata_.reals(kKey + "token_type")) {
  const std::string_view model = metadata_.string(kKey + "model");
  if (model != "llama" && model != "gpt2" && model != "bert" && model != "gemma4") {
    throw Error(Status::unsupported,
                "the tokenizer " + std::string(model) + " (tokenizer.ggml.model) is not supported");
  }
  kind_ = model == "llama" ? Kind::sentence_piece : model == "bert" ? Kind::word_piece : Kind::byte_pairs;
  if (kind_ == Kind::byte_pairs) pre_tokenizer_ = PreTokenizer::named(pre_tokenizer_name(metadata_));
  pre_tokenizer_.takes_whole_words = metadata_.integer(kWholeWordsKey, pre_tokenizer_.takes_whole_words) != 0;
  if (scores_.empty()) scores_.resize(texts_.size());
  if (roles_.empty()) roles_.resize(texts_.size(), kNormal);
  if (texts_.empty() || scores_.size() < texts_.size() || roles_.size() < texts_.size()) {
    throw Error(Status::invalid, "the vocabulary lacks tokens, or scores or types for some of them");
  }

  ids_.reserve(texts_.size());
  for (int64_t id = 0; id < std::ssize(texts_); ++id) {
    ids_[texts_[id]] = id;
    longest_ = std::max(longest_, texts_[id].size());
  }
  for (const std::string_view merge : metadata_.strings(kKey + "merges"))
    merge_ranks_.emplace(merge, merge_ranks_.size());

  const bool is_sentence_piece = kind_ == Kind::sentence_piece;
  const bool is_word_piece = kind_ == Kind::word_piece;
  start_ = special_token("bos", is_sentence_piece ? 1 : find("[CLS]"));
  end_ = is_word_piece ? special_token("seperator", find("[SEP]"))
                       : special_token("eos", is_sentence_piece ? 2 : -1);  // sic
  unknown_ = special_token("unknown", is_sentence_piece ? 0 : find("[UNK]"));
  stops_ = stop_tokens(metadata_, end_, [this](std::string_view text) { return find(text); });
  // A stop is a control token whatever its type says, unless it is a mere word or line break.
  for (const int64_t id : stops_) {
    if (id >= 0 && id < std::ssize(texts_) && roles_[id] != +kByte && looks_like_marker(texts_[id]))
      roles_[id] = kControl;
  }
  for (int64_t id = 0; id < std::ssize(texts_); ++id) {
    if (roles_[id] >= +kUnknown && roles_[id] <= +kUserDefined && !texts_[id].empty())
      markers_.emplace(texts_[id][0], id);
  }
  adds_start_ = is_word_piece || model == "gemma4" ||
                metadata_.integer(kKey + "add_bos_token", is_sentence_piece || pre_tokenizer_.adds_start) != 0;
  adds_end_ = is_word_piece || metadata_.integer(kKey + "add_eos_token", 0) != 0;
  adds_space_ = is_sentence_piece && metadata_.integer(kKey + "add_space_prefix", 1) != 0;
  // GGUF has no place for this property of Phi-3's markers.
  trims_after_markers_ = is_sentence_piece && metadata_.string("general.architecture", "") == "phi3";
}

int64_t Tokenizer::find(std::string_view text) const {
  const auto found = ids_.find(text);
  return found == ids_.end() ? -1 : found->second;
}

bool Tokenizer::is_control(int64_t token) const {
  if (token < 0) return false;
  // Older converters wrote tokens such as <|im_start|> as user-defined; newer ones know them by this spelling.
  const std::string_view text = texts_[token];
  const bool is_barred =
      (text.starts_with("<|") && text.ends_with("|>")) || (text.starts_with("<｜") && text.ends_with("｜>"));
  return roles_[token] == +kControl || roles_[token] == +kUnknown || (roles_[token] == +kUserDefined && is_barred);
}

int64_t Tokenizer::find_plain(std::string_view text) const {
  const int64_t id = find(text);
  return is_control(id) ? -1 : id;
}

std::map<std::string, std::string> Tokenizer::named_markers() const {
  const std::pair<const char*, int64_t> named[] = {{"bos_token", start_},
                                                   {"eos_token", end_},
                                                   {"unk_token", unknown_},
                                                   {"pad_token", special_token("padding", -1)},
                                                   {"sep_token", special_token("seperator", -1)},
                                                   {"mask_token", special_token("mask", -1)}};
  std::map<std::string, std::string> texts;
  for (const auto& [name, id] : named) {
    if (id >= 0) texts[name] = texts_[id];
  }
  return texts;
}

int64_t Tokenizer::special_token(const std::string& name, int64_t fallback) const {
  const int64_t id = metadata_.integer(kKey + name + "_token_id", fallback);
  return id >= 0 && id < std::ssize(texts_) ? id : -1;
}

int64_t Tokenizer::unknown(std::string_view text) const {
  if (unknown_ < 0) throw Error(Status::invalid, "the vocabulary has no token for \"" + std::string(text) + "\"");
  return unknown_;
}

int64_t Tokenizer::marker_at(std::string_view text, std::string_view quoted) const {
  int64_t longest = -1;
  for (auto [next, end] = markers_.equal_range(text[0]); next != end; ++next) {
    const int64_t id = next->second;
    if (!text.starts_with(texts_[id])) continue;
    if (is_control(id) && quoted.substr(0, texts_[id].size()).find('\1') != std::string_view::npos) continue;
    if (longest < 0 || texts_[id].size() > texts_[longest].size()) longest = id;
  }
  return longest;
}

Tokens Tokenizer::encode(std::string_view text, bool reads_markers) const {
  return encode_quoted(text, std::string(text.size(), reads_markers ? '\0' : '\1'));
}

Tokens Tokenizer::encode(const QuotedText& prompt) const { return started(encode_quoted(prompt.bytes, prompt.quoted)); }

Tokens Tokenizer::encode_quoted(std::string_view text, std::string_view quoted) const {
  Tokens tokens;
  for (size_t at = 0; at < text.size();) {
    const int64_t marker = marker_at(text.substr(at), quoted.substr(quoted.size() - text.size() + at));
    if (marker < 0) {
      ++at;
      continue;
    }
    encode_plain(text.substr(0, at), tokens);
    tokens.push_back(marker);
    text.remove_prefix(at + texts_[marker].size());
    at = 0;
    if (trims_after_markers_ && marker != start_ && marker != unknown_ && texts_[marker] != "<|endoftext|>") {
      text.remove_prefix(std::min(text.find_first_not_of(" \t\n\r\f\v"), text.size()));
    }
  }
  encode_plain(text, tokens);
  return tokens;
}

void Tokenizer::encode_plain(std::string_view text, Tokens& tokens) const {
  if (text.empty()) return;
  switch (kind_) {
    case Kind::sentence_piece: {
      const bool gets_space = adds_space_ && (!metadata_.has(kFirstSpaceKey) || (tokens.empty() && text[0] != ' '));
      return encode_sentence_pieces(replaced((gets_space ? " " : "") + std::string(text), " ", kWordStart), tokens);
    }
    case Kind::byte_pairs: {
      const std::string composed = composer_.composed(text);
      for (const std::string_view word : pre_tokenizer_.split(unicode_.characters(composed)))
        encode_byte_pairs(word, tokens);
      return;
    }
    case Kind::word_piece:
      for (const std::string& word : bert_words(unicode_.characters(unicode_.folded(text))))
        encode_word_pieces(std::string(kWordStart) + word, tokens);
  }
}

void Tokenizer::encode_sentence_pieces(std::string_view text, Tokens& tokens) const {
  const auto cost = [&](std::string_view left, std::string_view right) {
    const int64_t id = find_plain({left.begin(), right.end()});
    return id < 0 ? std::nullopt : std::optional(-scores_[id]);
  };
  for (const std::string_view piece : merged(text, cost)) add_piece_or_bytes(piece, tokens);
}

void Tokenizer::add_piece_or_bytes(std::string_view piece, Tokens& tokens) const {
  if (const int64_t id = find_plain(piece); id >= 0) return tokens.push_back(id);
  for (const char byte : piece) {
    char name[8];
    std::snprintf(name, sizeof name, "<0x%02X>", static_cast<uint8_t>(byte));
    tokens.push_back(find(name) >= 0 ? find(name) : unknown(piece));
  }
}

void Tokenizer::encode_byte_pairs(std::string_view word, Tokens& tokens) const {
  const bool keeps_characters = pre_tokenizer_.keeps_characters;
  std::string letters = keeps_characters ? replaced(word, " ", kWordStart) : "";
  for (const char byte : keeps_characters ? "" : word) letters += to_utf8(kByteLetters[static_cast<uint8_t>(byte)]);
  const bool may_be_whole = pre_tokenizer_.takes_whole_words || (keeps_characters && word[0] == '\n');
  if (may_be_whole && find_plain(letters) >= 0) return tokens.push_back(find(letters));
  const auto cost = [&](std::string_view left, std::string_view right) {
    const auto rank = merge_ranks_.find(std::string(left).append(" ").append(right));
    const bool may_join = rank != merge_ranks_.end() && !is_control(find({left.begin(), right.end()}));
    return may_join ? std::optional(static_cast<double>(rank->second)) : std::nullopt;
  };
  for (const std::string_view piece : merged(letters, cost)) {
    keeps_characters ? add_piece_or_bytes(piece, tokens)
                     : tokens.push_back(find(piece) >= 0 ? find(piece) : unknown(word));
  }
}

void Tokenizer::encode_word_pieces(std::string_view word, Tokens& tokens) const {
  const size_t first = tokens.size();
  for (std::string_view rest = word; !rest.empty(); rest.remove_prefix(texts_[tokens.back()].size())) {
    std::string_view piece = rest.substr(0, longest_);
    while (!piece.empty() && find(piece) < 0) piece.remove_suffix(1);
    if (piece.empty()) {
      tokens.resize(first);
      return tokens.push_back(unknown(word));
    }
    tokens.push_back(find(piece));
  }
}

Tokens Tokenizer::started(Tokens tokens) const {
  if (adds_start_ && start_ >= 0 && (tokens.empty() || tokens[0] != start_)) tokens.insert(tokens.begin(), start_);
  return tokens;
}

Tokens Tokenizer::framed(Tokens tokens) const {
  tokens = started(std::move(tokens));
  if (adds_end_ && end_ >= 0) tokens.push_back(end_);
  return tokens;
}

bool Tokenizer::ends_text(int64_t token) const { return std::ranges::count(stops_, token) > 0; }

std::string Tokenizer::decode(int64_t token) const {
  if (token >= std::ssize(texts_) || roles_[token] == +kControl || roles_[token] == +kUnused) return "";
  std::string_view text = texts_[token];
  if (uint8_t byte = 0; roles_[token] == +kByte && text.size() == 6) {
    std::from_chars(&text[3], &text[5], byte, 16);
    return {static_cast<char>(byte)};
  }
  if (kind_ != Kind::byte_pairs || pre_tokenizer_.keeps_characters) return replaced(text, kWordStart, " ");
  if (roles_[token] == +kUserDefined) return std::string(text);
  std::string bytes;
  for (Char letter{}; !text.empty(); text.remove_prefix(letter.bytes.size())) {
    letter = first_character(text);
    const auto* const byte = std::ranges::find(kByteLetters, letter.code);
    bytes += byte == kByteLetters.end() ? std::string(letter.bytes)
                                        : std::string(1, static_cast<char>(byte - kByteLetters.begin()));
  }
  return bytes;
}

}  // namespace ingot::text
