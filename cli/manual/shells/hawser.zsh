#compdef hawser
# Completion of hawser for zsh. The program itself knows the words.

local -a before=("${(@)words[2,CURRENT-1]}") found
if compset -P 1 '--*='; then before+=("${IPREFIX%=}"); fi
found=(${(f)"$(${~words[1]} --complete "${before[@]}" "$PREFIX" 2>/dev/null)"})
found=("${(@)found%$'\t'}")
found=("${(@)found/$'\t'/:}")
if [[ -n $found ]]; then _describe hawser found; else _default; fi
