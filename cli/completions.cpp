#include "completions.hpp"

#include "dimwise/core/error.hpp"

namespace dimwise::cli {
namespace {

// macOS has bash 3.2, which lacks mapfile.
constexpr const char* for_bash = R"sh(_dimwise() {
  local word rest
  COMPREPLY=()
  while read -r word rest; do COMPREPLY+=("$word"); done < <(
    dimwise --complete "${COMP_WORDS[@]:1:COMP_CWORD-1}" ":$2" 2>/dev/null)
}
complete -o default -F _dimwise dimwise
)sh";

constexpr const char* for_zsh = R"sh(_dimwise() {
  local -a found
  found=(${(f)"$(dimwise --complete "${(@)words[2,CURRENT-1]}" ":$PREFIX" 2>/dev/null)"})
  found=(${found/$'\t'/:})
  if (( $#found )); then _describe dimwise found; else _files; fi
}
compdef _dimwise dimwise
)sh";

constexpr const char* for_fish = R"sh(function __dimwise_words
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    dimwise --complete $words[2..] ":$current" 2>/dev/null | string match -er .
end
complete -c dimwise -f -n '__dimwise_words >/dev/null' -a '(__dimwise_words)'
)sh";

constexpr const char* for_powershell =
    R"sh(Register-ArgumentCompleter -Native -CommandName dimwise -ScriptBlock {
  param($current, $command, $cursor)
  $words = @($command.CommandElements | Select-Object -Skip 1 |
    Where-Object { $_.Extent.EndOffset -lt $cursor } | ForEach-Object { $_.Extent.Text })
  dimwise --complete @words ":$current" | ForEach-Object {
    $word, $purpose = $_ -split "`t"
    [System.Management.Automation.CompletionResult]::new($word, $word, 'Text', $purpose)
  }
}
)sh";

}  // namespace

std::string completion_script(std::string_view shell) {
  if (shell == "bash") return for_bash;
  if (shell == "zsh") return for_zsh;
  if (shell == "fish") return for_fish;
  if (shell == "powershell") return for_powershell;
  throw Error("usage",
              "--completions " + std::string(shell) + ": use bash, zsh, fish or powershell");
}

}  // namespace dimwise::cli
