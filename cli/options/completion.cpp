#include "cli/options/completion.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/options/option.h"
#include "core/support/numbers.h"

namespace ingot::cli {
namespace {

/// The words of a placeholder such as `rgb|bgr` or `i64|f64,...`. One with a capital letter stands for other values.
Strings choices_of(const FlagSyntax& flag) {
  if (flag.placeholder.empty() || lower_case(flag.placeholder) != flag.placeholder) return {};
  return split(flag.placeholder.substr(0, flag.placeholder.find(",...")), "|");
}

/// Puts a backslash before each of `special`.
std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char letter : text) result.append(special.find(letter) != std::string_view::npos ? "\\" : "") += letter;
  return result;
}

std::string bash_script(const ProgramSyntax& program) {
  Strings names;
  std::string values;
  std::string flags;
  for (const CommandSyntax& command : program.commands) {
    names.push_back(command.name);
    Strings spelt;
    for (const FlagSyntax& option : command.flags) {
      spelt.push_back("--" + option.name);
      if (!choices_of(option).empty())
        values +=
            fmt::format("    '{} --{}') words='{}' ;;\n", command.name, option.name, join(choices_of(option), " "));
    }
    flags += fmt::format("      {}) words='{}' ;;\n", command.name, join(spelt, " "));
    if (command.operand && !choices_of(*command.operand).empty())
      values += fmt::format("    '{0} {0}') words='{1}' ;;\n", command.name, join(choices_of(*command.operand), " "));
  }
  for (const FlagSyntax& option : program.flags) names.push_back("--" + option.name);
  return fmt::format(R"(_ingot() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD-1]}} command='' words='' word
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    [[ $word == -* ]] || {{ command=$word; break; }}
  done
  # Bash splits --flag=value into three words.
  if [[ $current == = ]]; then current=''; elif [[ $previous == = ]]; then previous=${{COMP_WORDS[COMP_CWORD-2]}}; fi
  case "$command $previous" in
    ' '*) words='{}' ;;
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

std::string zsh_action(const FlagSyntax& option) {
  if (!choices_of(option).empty()) return "(" + join(choices_of(option), " ") + ")";
  return stands_for_path(option.placeholder) ? "_files" : " ";
}

std::string zsh_script(const ProgramSyntax& program) {
  constexpr std::string_view kInDoubleQuotes = "\"$`\\";
  std::string names;
  std::string cases;
  for (const CommandSyntax& command : program.commands) {
    names += fmt::format("    \"{}:{}\"\n", command.name, escaped(command.summary, kInDoubleQuotes));
    cases += fmt::format("    {}) _arguments \\\n", command.name);
    for (const FlagSyntax& option : command.flags) {
      const bool has_value = !option.placeholder.empty();
      cases += fmt::format("      \"{}--{}{}[{}]{}\" \\\n", option.is_repeatable ? "*" : "", option.name,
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

std::string fish_script(const ProgramSyntax& program) {
  std::string script;
  for (const CommandSyntax& command : program.commands) {
    script += fmt::format("complete -c ingot -f -n __fish_use_subcommand -a {} -d '{}'\n", command.name,
                          escaped(command.summary, "'\\"));
    const std::string start = fmt::format("complete -c ingot -n '__fish_seen_subcommand_from {}'", command.name);
    if (command.operand && !choices_of(*command.operand).empty())
      script += fmt::format("{} -f -a '{}'\n", start, join(choices_of(*command.operand), " "));
    for (const FlagSyntax& option : command.flags) {
      const std::string value = option.placeholder.empty() ? ""
                                : stands_for_path(option.placeholder)
                                    ? " -r"
                                    : " -x -a '" + join(choices_of(option), " ") + "'";
      script += fmt::format("{} -l {}{} -d '{}'\n", start, option.name, value, escaped(option.help, "'\\"));
    }
  }
  return script;
}

}  // namespace

std::string completion_script(const std::string& shell, const ProgramSyntax& program) {
  return shell == "bash" ? bash_script(program) : shell == "zsh" ? zsh_script(program) : fish_script(program);
}

}  // namespace ingot::cli
