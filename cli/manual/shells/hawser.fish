# Completion of hawser for fish. The program itself knows the words.

function __hawser_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    $words[1] --complete $words[2..] "$typed" 2>/dev/null
end

complete -c hawser -f -a '(__hawser_complete)'
complete -c hawser -n '__fish_prev_arg_in --report' -F
