#include "cli/options/parser.h"

#include <CLI/CLI.hpp>

#include "cli/options/command_table.h"
#include "cli/options/compiler_flags.h"
#include "cli/options/config.h"
#include "core/support/suggest.h"

namespace ingot::cli {
namespace {

std::string footer(const Strings& examples) { return "Examples:\n  " + join(examples, "\n  "); }

void declare_program(CLI::App& app) {
  constexpr size_t kHelpColumn = 36;
  app.name("ingot")->description("Ingot compiles ONNX, GGUF and JSON models to TOSA, to a tape or to native code.");
  app.get_formatter()->column_width(kHelpColumn);
  app.require_subcommand(1);
  app.set_version_flag("--version", "ingot " INGOT_VERSION);
  app.add_flag("-q,--quiet")->description("Log errors only");
  app.add_flag("-v,--verbose")->description("Log each setting and pass");
}

/// CLI11 only collects the words. The table's options read them, as they do a config's.
void declare_flags(CLI::App& parser, const Command& command) {
  parser.footer(footer(command.examples));
  const auto set_count = [](CLI::Option* added, const Option& option, bool takes_many_words) {
    // A flag that is given twice is refused by apply_settings(), in its own words.
    added->multi_option_policy(option.is_list ? CLI::MultiOptionPolicy::TakeAll : CLI::MultiOptionPolicy::TakeLast);
    if (takes_many_words) added->expected(1, -1)->allow_extra_args();
  };
  if (const std::optional<Option>& operand = command.operand) {
    CLI::Option* added = parser.add_option(operand->name, operand->help)->required()->type_name(operand->placeholder);
    if (operand->is_list) set_count(added, *operand, true);
  }
  for (const Option& option : command.options) {
    const std::string names = (option.letter != 0 ? std::string{'-', option.letter, ','} : "") + "--" + option.name;
    CLI::Option* added = option.kind == Option::Kind::toggle
                             ? parser.add_flag(names, option.help)
                             : parser.add_option(names, option.help)->type_name(option.placeholder);
    set_count(added->group(option.heading), option, option.name == "input");
  }
}

/// A word that CLI11 could not place is most often a misspelt one.
std::string unknown_word(const CLI::App& app, const Commands& commands) {
  const Strings words = app.remaining(true);
  if (words.empty()) return "";
  const std::string word = words[0].substr(0, words[0].find('='));
  Strings known;
  for (const Command& command : commands) {
    if (app.get_subcommands().empty()) known.push_back(command.name);
    if (!app.got_subcommand(command.name)) continue;
    for (const Option& option : command.options) known.push_back("--" + option.name);
  }
  return "unexpected " + display(word) +
         (word.starts_with('-') == app.get_subcommands().empty() ? "" : suggestion(word, known));
}

void take_flags(const CLI::App& parser, const Commands& commands, const Command& command, Flags& flags) {
  if (const std::optional<Option>& operand = command.operand) {
    for (const std::string& word : parser.get_option(operand->name)->results()) operand->take(word);
  }
  if (!command.takes_config()) return;
  Typed typed;
  for (const Option& option : command.options) {
    if (const CLI::Option* found = parser.get_option("--" + option.name); found->count() > 0)
      typed[option.name] = found->results();
  }
  apply_settings(commands, command, typed, flags.call);
  complete_options(flags);
}

Status dispatch(const CLI::App& app, const Commands& commands, Flags& flags, Terminal& terminal) {
  const CLI::App& parser = *app.get_subcommands().at(0);
  const Command& command = *std::ranges::find(commands, parser.get_name(), &Command::name);
  take_flags(parser, commands, command, flags);
  const auto is_typed = [&](const char* name) {
    return app.count(std::string("--") + name) > 0 || flags.call.is_on_command_line(name);
  };
  const bool is_quiet = app.count("--quiet") > 0 || (flags.quiet && (is_typed("quiet") || !is_typed("verbose")));
  terminal.set_verbosity(is_quiet                                      ? Verbosity::quiet
                         : flags.verbose || app.count("--verbose") > 0 ? Verbosity::verbose
                                                                       : Verbosity::normal);
  for (const Setting& setting : flags.call.settings)
    terminal.detail("--" + setting.name + " " + setting.value + " (" + setting.origin + ")");
  return command.run(parser.remaining());
}

CommandSyntax read_back(const CLI::App& parser) {
  CommandSyntax command{parser.get_name(), parser.get_description()};
  for (const CLI::Option* option : parser.get_options()) {
    const FlagSyntax flag{.name = option->get_single_name(),
                          .help = option->get_description(),
                          .placeholder = option->get_items_expected_max() == 0 ? "" : option->get_type_name(),
                          .is_repeatable = option->get_multi_option_policy() == CLI::MultiOptionPolicy::TakeAll};
    if (option->get_positional()) {
      command.operand = flag;
    } else {
      command.flags.push_back(flag);
    }
  }
  return command;
}

}  // namespace

Status run_command_line(int argc, char** argv, const compiler::Registry& registry, Terminal& terminal) {
  Flags flags{{{registry, terminal}, terminal}};
  const Commands commands = make_commands(flags);
  CLI::App app;
  declare_program(app);
  for (const Command& command : commands) {
    CLI::App& parser = *app.add_subcommand(command.name, command.summary);
    if (command.parses_itself) {
      parser.prefix_command()->set_help_flag();
    } else if (std::count(argv + 1, argv + argc, command.name) > 0) {
      declare_flags(parser, command);  // declaring every command's flags would take longer than a small compile
    }
  }
  app.footer(footer({"ingot compile model.onnx --target tape", "ingot run model.tape --input x.npy --output-dir out",
                     "ingot compile --help"}));
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& wish) {
    return static_cast<Status>(app.exit(wish));
  } catch (const CLI::ParseError& error) {
    const std::string unknown = unknown_word(app, commands);
    terminal.error((unknown.empty() ? error.what() : unknown) + " (see --help)");
    return Status::invalid;
  }
  return dispatch(app, commands, flags, terminal);
}

ProgramSyntax syntax_of(const Commands& commands) {
  CLI::App app;
  declare_program(app);
  ProgramSyntax program{read_back(app).flags};
  for (const Command& command : commands) {
    CLI::App& parser = *app.add_subcommand(command.name, command.summary);
    if (command.parses_itself) parser.set_help_flag();
    declare_flags(parser, command);
    program.commands.push_back(read_back(parser));
  }
  return program;
}

}  // namespace ingot::cli
