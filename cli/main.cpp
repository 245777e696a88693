#include <CLI/CLI.hpp>
#include <filesystem>

#include "cli/config.h"
#include "cli/log.h"
#include "core/base/file.h"
#include "core/support/interrupt.h"
#include "core/support/suggest.h"
#include "core/support/text.h"

namespace ingot::cli {
namespace {

constexpr size_t kHelpColumn = 36;

std::string footer(const Strings& examples) { return "Examples:\n  " + join(examples, "\n  "); }

/// CLI11 only collects the words. The table's options read them, as they do a config's.
void declare(CLI::App& app, const Command& command, bool is_named) {
  CLI::App& parser = *app.add_subcommand(command.name, command.summary);
  if (!command.own_flags.empty()) {
    parser.prefix_command()->set_help_flag();
    return;
  }
  if (!is_named) return;  // declaring every command's flags would take longer than a small compile
  parser.footer(footer(command.examples));
  if (const std::optional<Option>& operand = command.operand) {
    CLI::Option* added = parser.add_option(operand->name, operand->help)->required()->type_name(operand->placeholder);
    if (operand->is_list) added->expected(1, -1)->allow_extra_args()->take_all();
  }
  for (const Option& option : command.options) {
    const std::string names = (option.letter != 0 ? std::string{'-', option.letter, ','} : "") + "--" + option.name;
    CLI::Option* added = option.kind == Option::Kind::toggle
                             ? parser.add_flag(names, option.help)
                             : parser.add_option(names, option.help)->type_name(option.placeholder);
    added->take_all()->group(title_of(option.group));
    if (option.name == "input") added->expected(1, -1)->allow_extra_args();
  }
}

/// A word that CLI11 could not place is most often a misspelt one.
std::string unknown_word(const CLI::App& app, const Commands& commands) {
  const std::vector<std::string> words = app.remaining(true);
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

Status dispatch(const CLI::App& app, const Commands& commands, Flags& flags) {
  const CLI::App& parser = *app.get_subcommands().at(0);
  const Command& command = *std::ranges::find(commands, parser.get_name(), &Command::name);
  if (const std::optional<Option>& operand = command.operand) {
    for (const std::string& word : parser.get_option(operand->name)->results()) operand->take(word);
  }
  Typed typed;
  for (const Option& option : command.options) {
    if (const CLI::Option* found = parser.get_option("--" + option.name); found->count() > 0)
      typed[option.name] = found->results();
  }
  apply_settings(commands, command, typed, flags);
  const auto is_typed = [&](const char* name) {
    return app.count(std::string("--") + name) > 0 || flags.build.is_on_command_line(name);
  };
  const bool is_quiet = app.count("--quiet") > 0 || (flags.quiet && (is_typed("quiet") || !is_typed("verbose")));
  set_verbosity(is_quiet                                      ? Verbosity::quiet
                : flags.verbose || app.count("--verbose") > 0 ? Verbosity::verbose
                                                              : Verbosity::normal);
  for (const Setting& setting : flags.build.settings)
    log_detail("--" + setting.name + " " + setting.value + " (" + setting.origin + ")");
  return command.run(parser.remaining());
}

Status run_command_line(int argc, char** argv) {
  Flags flags;
  const Commands commands = make_commands(flags);
  CLI::App app("Ingot compiles ONNX, GGUF and JSON models to TOSA, to a tape or to native code.", "ingot");
  app.get_formatter()->column_width(kHelpColumn);
  app.require_subcommand(1);
  app.set_version_flag("--version", "ingot " INGOT_VERSION);
  app.add_flag("-q,--quiet")->description("Log errors only");
  app.add_flag("-v,--verbose")->description("Log each setting and pass");
  for (const Command& command : commands) declare(app, command, std::count(argv + 1, argv + argc, command.name) > 0);
  app.footer(footer({"ingot compile model.onnx --target tape", "ingot run model.tape --input x.npy --output-dir out",
                     "ingot compile --help"}));
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& wish) {
    return static_cast<Status>(app.exit(wish));
  } catch (const CLI::ParseError& error) {
    const std::string unknown = unknown_word(app, commands);
    log_error((unknown.empty() ? error.what() : unknown) + " (see --help)");
    return Status::invalid;
  }
  return dispatch(app, commands, flags);
}

Status run_and_report(int argc, char** argv) {
  start_logging();
  try {
    clean_up_on_signals();
    const Status status = run_command_line(argc, argv);
    flush_stdout();
    return status;
  } catch (const Error& error) {
    log_error((error.status() == Status::bug ? "this is a bug in Ingot: " : "") + std::string(error.what()));
    return error.status();
  } catch (const std::filesystem::filesystem_error& error) {
    log_error(error.path1().string() + ": " + error.code().message());
    return Status::invalid;
  } catch (const std::system_error& error) {  // the system refused a write or a thread
    log_error(error.what());
    return Status::invalid;
  } catch (const std::bad_alloc&) {
    log_error("not enough memory");
    return Status::invalid;
  } catch (const std::length_error&) {
    log_error("not enough memory");
    return Status::invalid;
  } catch (const std::exception& error) {
    log_error(std::string("this is a bug in Ingot: ") + error.what());
    return Status::bug;
  }
}

}  // namespace
}  // namespace ingot::cli

int main(int argc, char** argv) { return static_cast<int>(ingot::cli::run_and_report(argc, argv)); }
