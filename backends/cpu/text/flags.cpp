#include "backends/cpu/text/flags.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <functional>
#include <iostream>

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
  return [&place](const std::string& text) {
    if (!text.empty() && text != "true" && text != "false")
      throw Error(Status::invalid, "expected true or false, found " + text);
    place = text != "false";
  };
}

std::string read_text_file(const std::string& path) {
  std::ifstream file(path == "-" ? "" : path, std::ios::binary);
  std::istream& source = path == "-" ? std::cin : file;
  std::string text;
  for (char byte = 0; source.get(byte);) text += byte;
  if (!source.eof()) throw Error(Status::invalid, "cannot read " + path);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw Error(Status::invalid, path + " is UTF-16; save it as UTF-8");
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

/// The schema is the text itself, or the file of that name. An empty text takes it away.
void set_schema(TextFlags& flags, const std::string& text) {
  if (text == "-") throw Error(Status::invalid, "expected a schema or its file, not standard input");
  const bool is_inline = text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size())).starts_with('{');
  flags.schema = text.empty() ? nullptr : std::make_shared<text::Schema>(is_inline ? text : read_text_file(text));
}

std::vector<Flag> answer_flags(TextFlags& to) {
  text::SamplingChoices& sampling = to.sampling;
  return {{"--max-tokens", "N", "Stop after this many; default: at the answer's end, or the context's",
           count(to.max_tokens)},
          {"--stop", "TEXT", "Stop before this text; may be given several times",
           [&](const std::string& text) { text.empty() ? to.stops.clear() : to.stops.push_back(text); }},
          {"--json-schema", "FILE", "Write only JSON that fits this schema, or one that is given in place of a file",
           [&](const std::string& text) { set_schema(to, text); }},
          {"--ignore-end", "", "Go on past the model's end-of-text token", raise(to.ignore_end)},
          {"--temperature", "T", "0 takes the likeliest token; default: 0, or 0.8 with any of the next four",
           number(sampling.temperature, 0.0, 100.0, "0 to 100")},
          {"--top-k", "N", "Draw from the N likeliest, or all for 0; default: 40",
           number<int64_t>(sampling.top_k, 0, INT32_MAX, "a count")},
          {"--top-p", "P", "And from the fewest that hold this probability; default: 0.95",
           number(sampling.top_p, 0.0, 1.0, "0 to 1")},
          {"--min-p", "P", "And from those at least P times as likely as the best; default: 0",
           number(sampling.min_p, 0.0, 1.0, "0 to 1")},
          {"--seed", "N", "Default: a random one", number<uint64_t>(sampling.seed, 0, UINT64_MAX, "a whole number")},
          {"--repeat-penalty", "X", "Make recent tokens less likely; default: 1, not at all",
           number(sampling.repeat_penalty, 0.01, 100.0, "0.01 to 100")}};
}

std::vector<Flag> embedding_flags(TextFlags& to) {
  const auto set_pooling = [&](std::string name) {
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
    if (name != "mean" && name != "first" && name != "last")
      throw Error(Status::invalid, "expected mean, first or last, found " + name);
    to.pooling = name;
  };
  return {{"--pooling", "HOW", "Take the mean of the tokens, the first or the last; default: as the model says",
           set_pooling},
          {"--no-normalize", "", "Do not scale a vector to length 1", raise(to.no_normalize)}};
}

Flag raw_flag(TextFlags& to) {
  return {"--raw", "", "Add no start token, and read markers such as <|im_start|> as plain text", raise(to.raw)};
}

std::vector<Flag> flags_of(TextUse use, TextFlags& to) {
  std::vector<Flag> flags{{"--help", "", "Print this", raise(to.help)},
                          {"--prompt", "TEXT", "The text to start from",
                           [&](const std::string& text) { to.prompt = text, to.prompt_file = ""; }},
                          {"--prompt-file", "FILE", "The same, from a UTF-8 file, or - for standard input",
                           [&](const std::string& path) { to.prompt = "", to.prompt_file = path; }},
                          raw_flag(to),
                          {"--verbose", "", "Also log each prompt, as text and as token ids", raise(to.verbose)}};
  const auto add = [&](const std::vector<Flag>& more) { flags.insert(flags.end(), more.begin(), more.end()); };
  if (use.command != TextCommand::embed) {
    add({{"--chat", "", "Put the prompt in the model's chat template", raise(to.chat)},
         {"--system", "TEXT", "The system message of a chat", [&](const std::string& text) { to.system = text; }}});
  }
  if (use.command == TextCommand::tokenize) return flags;
  add(use.command == TextCommand::embed ? embedding_flags(to) : answer_flags(to));
  add({{"--threads", "N", "Default: every available core", count(to.threads, kMaxThreads)}});
  if (use.command == TextCommand::generate) {
    add({{"--repeat", "N", "Do it all N times, and report the best speeds", count(to.repeat)},
         {"--quiet", "", "Do not report the speed", raise(to.quiet)}});
  }
  if (!use.is_executable)
    add({{"--context", "N", "For a model that is not compiled yet: how many tokens it can hold",
          count(to.context, 1 << 20)}});
  return flags;
}

void refuse_conflicts(const TextFlags& flags) {
  if (flags.schema && (!flags.stops.empty() || flags.ignore_end))
    throw Error(Status::invalid,
                "--json-schema decides where an answer ends, so it cannot go with --stop or --ignore-end");
}

}  // namespace

TextFlags parse_text_flags(TextUse use, const std::vector<std::string>& arguments) {
  TextFlags parsed{use.command};
  const std::vector<Flag> flags = flags_of(use, parsed);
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
  refuse_conflicts(parsed);
  const bool may_read_input =
      use.command == TextCommand::embed || (use.command == TextCommand::generate && parsed.chat);
  if (!parsed.prompt && (!may_read_input || parsed.repeat > 1))
    throw Error(Status::invalid, "give a text with --prompt TEXT");
  if (parsed.files.size() != (use.is_executable ? 0U : 1U)) {
    throw Error(Status::invalid, parsed.files.empty() ? "name a model; see --help"
                                                      : "unexpected argument " + parsed.files.back() +
                                                            "; a prompt of several words needs quotes");
  }
  return parsed;
}

TextFlags with_prompt_read(TextFlags flags) {
  if (!flags.prompt_file.empty())
    flags.prompt = in_context("--prompt-file", [&] { return read_text_file(flags.prompt_file); });
  return flags;
}

void set_text_option(TextFlags& flags, const std::string& name, const std::string& value) {
  std::string names;
  for (const std::vector<Flag>& group : {answer_flags(flags), embedding_flags(flags), {raw_flag(flags)}}) {
    for (const Flag& flag : group) {
      names += (names.empty() ? "" : ", ") + flag.name.substr(2);
      if (flag.name != "--" + name) continue;
      in_context(name, [&] { flag.set(value); });
      return refuse_conflicts(flags);
    }
  }
  throw Error(Status::invalid, "there is no option " + name + "; there are " + names);
}

std::vector<TextFlag> list_text_flags(TextUse use) {
  TextFlags unused;
  std::vector<TextFlag> listed;
  for (const Flag& flag : flags_of(use, unused)) listed.push_back({flag.name, flag.value, flag.help});
  return listed;
}

std::string describe_text_flags(TextUse use) {
  constexpr size_t kColumn = 22;
  std::string text;
  for (const TextFlag& flag : list_text_flags(use)) {
    std::string line = "  " + flag.name + " " + flag.value;
    line.resize(kColumn, ' ');
    text += line + flag.help + "\n";
  }
  if (use.command == TextCommand::embed) return text + "\nWith no prompt, each line of standard input is a text.\n";
  return text + (use.command == TextCommand::tokenize
                     ? ""
                     : "\nSampling settings in the model's file replace these defaults.\n"
                       "With --chat and no prompt, each line of standard input is a turn of one conversation.\n");
}

}  // namespace ingot::cpu
