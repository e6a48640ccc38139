#include "tools/manual.h"

#include <algorithm>

#include "base/text.h"
#include "base/version.h"
#include "config/lines.h"

namespace gleaner::tools {
namespace {

constexpr std::size_t kWidth = 100;
constexpr std::size_t kHelpColumn = 30;
constexpr std::string_view kOverview =
    "Gleaner runs batch jobs on idle workstations. Most commands also run under their HTCondor names: `gleaner q` is "
    "`condor_q`. Options take one dash or two, and most may be abbreviated.";

// The words of `text`, continuing a line that has reached `column`, and starting later lines there.
std::string wrapped(std::string_view text, std::size_t column) {
  std::string out;
  std::size_t used = column;
  for (const std::string& word : split(text, " \n")) {
    if (used > column) {
      const bool full = used + 1 + word.size() > kWidth;
      out += full ? "\n" + std::string(column, ' ') : " ";
      used = full ? column : used + 1;
    }
    out += word;
    used += word.size();
  }
  return out + "\n";
}

std::vector<std::string_view> paragraphs(std::string_view text) {
  std::vector<std::string_view> all;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find("\n\n"), text.size());
    all.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 2, text.size()));
  }
  return all;
}

std::vector<std::string> dashed_names(const Option& option) {
  std::vector<std::string> names = split(option.spellings, " ");
  for (std::string& name : names) {
    std::erase(name, '|');
    name.insert(0, "-");
  }
  return names;
}

std::string synopsis(const Option& option) {
  const bool joined = option.arguments.empty() || option.arguments.starts_with("[:");
  return fmt::format("{}{}{}", join(dashed_names(option), ", "), joined ? "" : " ", option.arguments);
}

std::string usage(const Tool& tool) {
  return std::string(
      trim(fmt::format("{}{} {}", tool.command(), tool.options.empty() ? "" : " [OPTION]...", tool.operands)));
}

std::string sentence(std::string_view phrase) {
  return upper(phrase.substr(0, 1)) + std::string(phrase.substr(1)) + ".";
}

std::string entry(std::string_view term, std::string_view meaning, std::size_t column) {
  std::string out = "  " + std::string(term);
  out += out.size() + 2 > column ? "\n" + std::string(column, ' ') : std::string(column - out.size(), ' ');
  return out + wrapped(meaning, column);
}

std::string roff(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if ((c == '.' || c == '\'') && (out.empty() || out.back() == '\n')) out += "\\&";
    if (c == '\\') {
      out += "\\e";
    } else if (c == '-') {
      out += "\\-";
    } else if (c == '\'') {
      out += "\\(aq";
    } else {
      out += c;
    }
  }
  return out;
}

std::string page_name(const Tool& tool) {
  std::string name = tool.command();
  std::replace(name.begin(), name.end(), ' ', '-');
  return name;
}

std::string man_heading(std::string_view name, std::string_view summary, std::string_view usage_line) {
  return fmt::format(".TH {} 1 \"\" \"Gleaner {}\"\n.SH NAME\n{} \\- {}\n.SH SYNOPSIS\n{}\n.SH DESCRIPTION\n",
                     roff(upper(name)), version(), roff(name), roff(summary), roff(usage_line));
}

Result<int> run_help(const Arguments& arguments) {
  const Tool* tool = nullptr;
  if (const auto name = arguments.value("")) {
    tool = find_tool(*name);
    if (!tool) return unknown_tool(*name);
  }
  if (arguments.has("completion")) {
    write_out(bash_completion(all_tools()));
  } else if (arguments.has("names")) {
    for (const Tool* each : all_tools()) print("{}\n", each->name);
  } else if (arguments.has("man")) {
    write_out(tool ? man_page(*tool) : overview_man_page(all_tools()));
  } else {
    write_out(tool ? help_text(*tool) : overview_text(all_tools()));
  }
  return 0;
}

constexpr Option kHelpOptions[] = {
    {"man", "", "Print the man page's source."},
    {"completion", "", "Print the script that makes bash complete commands and options."},
    {"names", "", "List the commands' names."},
};

}  // namespace

extern const Tool kHelpTool{"help", "explain a command", "[COMMAND]", "", kHelpOptions, run_help};

std::string help_text(const Tool& tool) {
  std::string out = "Usage: " + usage(tool) + "\n" + sentence(tool.summary) + "\n";
  for (const std::string_view paragraph : paragraphs(tool.description)) {
    out += "\n" + (paragraph.starts_with(' ') ? std::string(paragraph) + "\n" : wrapped(paragraph, 0));
  }
  if (!tool.options.empty()) out += "\nOptions:\n";
  for (const Option& option : tool.options) {
    if (!option.help.empty()) out += entry(synopsis(option), option.help, kHelpColumn);
  }
  return out;
}

std::string overview_text(Tools tools) {
  std::string out = "Usage: gleaner COMMAND [ARGUMENT]...\n" + wrapped(kOverview, 0) + "\nCommands:\n";
  for (const Tool* tool : tools) out += entry(tool->short_name(), sentence(tool->summary), 16);
  return out + "\n`gleaner help COMMAND` says more.\n";
}

std::string man_page(const Tool& tool) {
  std::string out = man_heading(page_name(tool), tool.summary, usage(tool)) + roff(sentence(tool.summary)) + "\n";
  for (const std::string_view paragraph : paragraphs(tool.description)) {
    out += paragraph.starts_with(' ') ? ".PP\n.nf\n" + roff(paragraph) + "\n.fi\n" : ".PP\n" + roff(paragraph) + "\n";
  }
  if (!tool.options.empty()) out += ".SH OPTIONS\n";
  for (const Option& option : tool.options) {
    if (!option.help.empty()) out += ".TP\n\\fB" + roff(synopsis(option)) + "\\fR\n" + roff(option.help) + "\n";
  }
  return out + ".SH SEE ALSO\n.BR gleaner (1)\n";
}

std::string overview_man_page(Tools tools) {
  std::string out = man_heading("gleaner", "run batch jobs on idle workstations", "gleaner COMMAND [ARGUMENT]...");
  out += roff(kOverview) + "\n.SH COMMANDS\n";
  for (const Tool* tool : tools) {
    out += fmt::format(".TP\n\\fB{}\\fR\n{} See \\fB{}\\fR(1).\n", roff(tool->short_name()),
                       roff(sentence(tool->summary)), roff(page_name(*tool)));
  }
  return out;
}

std::string bash_completion(Tools tools) {
  std::vector<std::string> commands;
  std::vector<std::string> programs = {"gleaner"};
  std::string cases;
  for (const Tool* tool : tools) {
    commands.emplace_back(tool->short_name());
    if (tool->name != tool->short_name()) programs.emplace_back(tool->name);
    std::string options = "-help";
    for (const Option& option : tool->options) {
      if (!option.help.empty()) options += " " + join(dashed_names(option), " ");
    }
    cases += fmt::format("    {}) options='{}' ;;\n", tool->short_name(), options);
  }
  return fmt::format(R"bash(# Completion of Gleaner's commands and options, from `gleaner help -completion`.
_gleaner() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} tool=${{COMP_WORDS[0]##*/}} options=
  COMPREPLY=()
  if [[ $tool == gleaner ]]; then
    tool=${{COMP_WORDS[1]}}
    if ((COMP_CWORD == 1)) || [[ $tool == help && $word != -* ]]; then
      mapfile -t COMPREPLY < <(compgen -W '{}' -- "$word")
      return
    fi
  fi
  case ${{tool#condor_}} in
{}  esac
  if [[ $word == -* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$options" -- "${{word/#--/-}}")
  fi
}}
complete -o default -F _gleaner {}
)bash",
                     join(commands, " "), cases, join(programs, " "));
}

const Tool* find_tool(std::string_view name) {
  for (const Tool* tool : all_tools()) {
    if (tool->name == name || tool->short_name() == name) return tool;
  }
  return nullptr;
}

Diagnostic unknown_tool(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Tool* tool : all_tools()) names.emplace_back(tool->short_name());
  const auto nearest = config::likely_meant(name, names);
  return {"unknown command \"" + printable(name) + "\"",
          (nearest ? "did you mean `gleaner " + *nearest + "`? " : "") + "`gleaner help` lists the commands"};
}

}  // namespace gleaner::tools
