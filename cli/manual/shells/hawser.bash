# shellcheck shell=bash
# Completion of hawser for bash. The program itself knows the words.

_hawser() {
  local word words=()
  # Bash splits --option=value into three words.
  for word in "${COMP_WORDS[@]:1:COMP_CWORD}"; do
    [[ $word == = ]] || words+=("$word")
  done
  [[ $word != = ]] || words+=("")
  mapfile -t COMPREPLY < <("${1/#\~\//$HOME/}" --complete "${words[@]}" 2>/dev/null | cut -f1)
}

complete -o default -F _hawser hawser
