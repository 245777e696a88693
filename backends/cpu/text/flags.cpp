#include "backends/cpu/text/flags.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <functional>

#include "backends/cpu/runtime/thread_pool.h"
#include "core/base/error.h"

namespace ingot::cpu {
namespace {

struct Flag {
  std::string name, value, help;
  std::function<void(const std::string&)> set;
};

template <class T>
auto number(T& place, T least, T most, const char* range) {
  return [&place, least, most, range](const std::string& text) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), place);
    if (error != std::errc() || end != text.data() + text.size() || !(place >= least && place <= most)) {
      throw Error(Status::invalid, std::string("expected ") + range + ", found " + text);
    }
  };
}

template <class T>
auto number(std::optional<T>& place, T least, T most, const char* range) {
  return [&place, least, most, range](const std::string& text) { number(place.emplace(), least, most, range)(text); };
}

auto count(int64_t& place, int64_t most = INT32_MAX) {
  return number<int64_t>(place, 1, most, "a positive count within the limit");
}
auto raise(bool& place) {
  return [&place](const std::string&) { place = true; };
}

std::string read_prompt(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (char byte = 0; file.get(byte);) text += byte;
  if (!file.eof()) throw Error(Status::invalid, "cannot read " + path);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw Error(Status::invalid, path + " is UTF-16; save it as UTF-8");
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

std::vector<Flag> flags_of(TextCommand command, TextFlags& to) {
  std::vector<Flag> flags{
      {"--help", "", "Print this", raise(to.help)},
      {"--prompt", "TEXT", "The text to start from", [&](const std::string& text) { to.prompt = text; }},
      {"--prompt-file", "FILE", "The same, from a UTF-8 file",
       [&](const std::string& path) { to.prompt = read_prompt(path); }},
      {"--raw", "", "Add no start token, and read markers such as <|im_start|> as plain text", raise(to.raw)},
      {"--chat", "", "Put the prompt in the model's chat template", raise(to.chat)},
      {"--system", "TEXT", "The system message of a chat", [&](const std::string& text) { to.system = text; }},
      {"--verbose", "", "Also log each prompt, as text and as token ids", raise(to.verbose)}};
  if (command == TextCommand::tokenize) return flags;
  text::SamplingChoices& sampling = to.sampling;
  flags.insert(flags.end(),
               {{"--max-tokens", "N", "Stop after this many; default: at the answer's end, or the context's",
                 count(to.max_tokens)},
                {"--ignore-end", "", "Go on past the model's end-of-text token", raise(to.ignore_end)},
                {"--temperature", "T", "0 takes the likeliest token; default: 0, or 0.8 with any of the next four",
                 number(sampling.temperature, 0.0, 100.0, "0 to 100")},
                {"--top-k", "N", "Draw from the N likeliest, or all for 0; default: 40",
                 number<int64_t>(sampling.top_k, 0, INT32_MAX, "a count")},
                {"--top-p", "P", "And from the fewest that hold this probability; default: 0.95",
                 number(sampling.top_p, 0.0, 1.0, "0 to 1")},
                {"--min-p", "P", "And from those at least P times as likely as the best; default: 0",
                 number(sampling.min_p, 0.0, 1.0, "0 to 1")},
                {"--seed", "N", "Default: 0", number<uint64_t>(sampling.seed, 0, UINT64_MAX, "a whole number")},
                {"--repeat-penalty", "X", "Make recent tokens less likely; default: 1, not at all",
                 number(sampling.repeat_penalty, 0.01, 100.0, "0.01 to 100")},
                {"--threads", "N", "Default: every available core", count(to.threads, kMaxThreads)},
                {"--repeat", "N", "Do it all N times, and report the best speeds", count(to.repeat)},
                {"--quiet", "", "Do not report the speed", raise(to.quiet)}});
  if (command == TextCommand::generate)
    flags.push_back({"--context", "N", "For a GGUF file: how many tokens it can hold", count(to.context, 1 << 20)});
  return flags;
}

}  // namespace

TextFlags parse_text_flags(TextCommand command, const std::vector<std::string>& arguments) {
  TextFlags parsed;
  const std::vector<Flag> flags = flags_of(command, parsed);
  for (auto next = arguments.begin(); next != arguments.end();) {
    const std::string word = *next == "-h" ? "--help" : *next == "-q" ? "--quiet" : *next == "-v" ? "--verbose" : *next;
    ++next;
    if (!word.starts_with('-')) {
      parsed.files.push_back(word);
      parsed.file_position = next - arguments.begin() - 1;
      continue;
    }
    const std::string name = word.substr(0, word.find('='));
    const auto flag = std::ranges::find(flags, name, &Flag::name);
    if (flag == flags.end()) throw Error(Status::invalid, "unknown flag " + name + "; see --help");
    if (flag->value.empty() && name != word) throw Error(Status::invalid, name + " takes no value");
    if (!flag->value.empty() && name == word && next == arguments.end())
      throw Error(Status::invalid, name + " needs a value");
    const std::string value = flag->value.empty() ? "" : name == word ? *next++ : word.substr(name.size() + 1);
    in_context(name, [&] { flag->set(value); });
  }
  if (parsed.help) return parsed;
  if (parsed.system && !parsed.chat) throw Error(Status::invalid, "--system is for --chat");
  if (parsed.raw && parsed.chat) throw Error(Status::invalid, "--chat needs its markers read, which --raw forbids");
  if (!parsed.prompt && (!parsed.chat || command == TextCommand::tokenize || parsed.repeat > 1))
    throw Error(Status::invalid, "give a text with --prompt TEXT");
  if (parsed.files.size() != (command == TextCommand::executable ? 0U : 1U)) {
    throw Error(Status::invalid, parsed.files.empty() ? "name a model; see --help"
                                                      : "unexpected argument " + parsed.files.back() +
                                                            "; a prompt of several words needs quotes");
  }
  return parsed;
}

std::vector<TextFlag> list_text_flags(TextCommand command) {
  TextFlags unused;
  std::vector<TextFlag> listed;
  for (const Flag& flag : flags_of(command, unused)) listed.push_back({flag.name, flag.value, flag.help});
  return listed;
}

std::string describe_text_flags(TextCommand command) {
  constexpr size_t kColumn = 22;
  std::string text;
  for (const TextFlag& flag : list_text_flags(command)) {
    std::string line = "  " + flag.name + " " + flag.value;
    line.resize(kColumn, ' ');
    text += line + flag.help + "\n";
  }
  return text + (command == TextCommand::tokenize
                     ? ""
                     : "\nSampling settings in the model's file replace these defaults.\n"
                       "With --chat and no prompt, each line of standard input is a turn of one conversation.\n");
}

}  // namespace ingot::cpu
