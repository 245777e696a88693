#include "cli/completion.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/support/numbers.h"
#include "core/support/text.h"

namespace ingot::cli {
namespace {

/// Those in the table, or else those that the command's own help lists as `--name [VALUE]  text`.
std::vector<Option> options_of(const Command& command) {
  std::vector<Option> options(command.options.begin(), command.options.end());
  for (const std::string& whole : split(command.own_flags, "\n")) {
    const std::string_view line = trimmed(whole);
    if (!line.starts_with("--")) continue;
    const std::string_view usage = line.substr(2, line.find("  ") - 2);
    const Strings words = split(usage, " ");
    options.push_back({words[0], words.size() > 1 ? Option::Kind::text : Option::Kind::toggle,
                       words.size() > 1 ? words[1] : "", std::string(trimmed(line.substr(2 + usage.size())))});
  }
  options.push_back({"help", Option::Kind::toggle, "", "Print the flags and some examples"});
  return options;
}

/// Puts a backslash before each of `special`.
std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char letter : text) result.append(special.find(letter) != std::string_view::npos ? "\\" : "") += letter;
  return result;
}

std::string bash_script(const Commands& commands) {
  Strings names;
  std::string values;
  std::string flags;
  for (const Command& command : commands) {
    names.push_back(command.name);
    Strings spelt;
    for (const Option& option : options_of(command)) {
      spelt.push_back("--" + option.name);
      if (!option.choices.empty())
        values += fmt::format("    '{} --{}') words='{}' ;;\n", command.name, option.name, join(option.choices, " "));
    }
    flags += fmt::format("      {}) words='{}' ;;\n", command.name, join(spelt, " "));
    if (command.operand && !command.operand->choices.empty())
      values += fmt::format("    '{0} {0}') words='{1}' ;;\n", command.name, join(command.operand->choices, " "));
  }
  return fmt::format(R"(_ingot() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD-1]}} command='' words='' word
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    [[ $word == -* ]] || {{ command=$word; break; }}
  done
  # Bash splits --flag=value into three words.
  if [[ $current == = ]]; then current=''; elif [[ $previous == = ]]; then previous=${{COMP_WORDS[COMP_CWORD-2]}}; fi
  case "$command $previous" in
    ' '*) words='{} --help --version --quiet --verbose' ;;
{}  esac
  if [[ $current == -* ]]; then
    case $command in
{}    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -F _ingot ingot
)",
                     join(names, " "), values, flags);
}

std::string zsh_action(const Option& option) {
  if (!option.choices.empty()) return "(" + join(option.choices, " ") + ")";
  return option.takes_path() ? "_files" : " ";
}

std::string zsh_script(const Commands& commands) {
  constexpr std::string_view kInDoubleQuotes = "\"$`\\";
  std::string names;
  std::string cases;
  for (const Command& command : commands) {
    names += fmt::format("    \"{}:{}\"\n", command.name, escaped(command.summary, kInDoubleQuotes));
    cases += fmt::format("    {}) _arguments \\\n", command.name);
    for (const Option& option : options_of(command)) {
      const bool has_value = option.kind != Option::Kind::toggle;
      cases += fmt::format("      \"{}--{}{}[{}]{}\" \\\n", option.is_list ? "*" : "", option.name,
                           has_value ? "=" : "", escaped(escaped(option.help, "[]"), kInDoubleQuotes),
                           has_value ? ":value:" + zsh_action(option) : "");
    }
    cases += fmt::format("      \"*:operand:{}\" ;;\n", command.operand ? zsh_action(*command.operand) : "_files");
  }
  return fmt::format(R"(#compdef ingot
_ingot() {{
  local -a subcommands=(
{}  )
  while (( CURRENT > 2 )) && [[ $words[2] == -* ]]; do shift words; (( CURRENT-- )); done
  if (( CURRENT == 2 )); then _describe command subcommands; return; fi
  shift words; (( CURRENT-- ))
  case $words[1] in
{}  esac
}}
if [[ $funcstack[1] == _ingot ]]; then _ingot "$@"; else compdef _ingot ingot; fi
)",
                     names, cases);
}

std::string fish_script(const Commands& commands) {
  std::string script;
  for (const Command& command : commands) {
    script += fmt::format("complete -c ingot -f -n __fish_use_subcommand -a {} -d '{}'\n", command.name,
                          escaped(command.summary, "'\\"));
    const std::string start = fmt::format("complete -c ingot -n '__fish_seen_subcommand_from {}'", command.name);
    if (command.operand && !command.operand->choices.empty())
      script += fmt::format("{} -f -a '{}'\n", start, join(command.operand->choices, " "));
    for (const Option& option : options_of(command)) {
      const std::string value = option.kind == Option::Kind::toggle ? ""
                                : option.takes_path()               ? " -r"
                                                                    : " -x -a '" + join(option.choices, " ") + "'";
      script += fmt::format("{} -l {}{} -d '{}'\n", start, option.name, value, escaped(option.help, "'\\"));
    }
  }
  return script;
}

}  // namespace

std::string completion_script(const std::string& shell, const Commands& commands) {
  return shell == "bash" ? bash_script(commands) : shell == "zsh" ? zsh_script(commands) : fish_script(commands);
}

}  // namespace ingot::cli
