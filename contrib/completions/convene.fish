# Completion of convene for fish. src/client/manual makes the table.

set -g __convene_table \
    @TABLE@

# The fields of the row for a command and a flag.
function __convene_row
    set -l row (string match -- "$argv[1]|$argv[2]|*" $__convene_table)
    and string split -m 4 '|' -- $row[1]
end

function __convene_complete_kind --argument-names kind token
    switch $kind
        case file
            __fish_complete_path $token
        case directory
            __fish_complete_directories $token
        case host
            __fish_print_hostnames
        case program
            complete -C (string escape -- $token)
        case job
            convene ps --json 2>/dev/null | string match -rag '"(?:id|name)": ?"([[:alnum:]_.-]+)"'
        case 'word *'
            string split ' ' -- $kind | tail -n +2
    end
end

function __convene_complete
    set -l words (commandline -opc)
    set -l token (commandline -ct)
    set -l command (string match -rg -- '-(mpiexec|torchrun)$' $words[1])
    set -e words[1]
    while not __convene_row "$command" '' >/dev/null
        if not set -q words[1]
            set -l start (string escape --style=regex -- (string join ' ' -- $command ''))
            string replace -rf -- "^$start"'([^ |]+)[^|]*\|\|0\|\w+\|' '$1\t' $__convene_table
            return
        end
        set -a command $words[1]
        set -e words[1]
    end

    set -l operand (__convene_row "$command" '')[4]
    set -l in_program no
    set -l values 0
    set -l row
    for word in $words
        if test $values -gt 0
            set values (math $values - 1)
        else if test "$word" = :
            set in_program no
        else if test $in_program = no; and set row (__convene_row "$command" $word)
            set values $row[3]
        else if test $operand = program; and not string match -q -- '-*' $word
            set in_program yes
        end
    end

    if test $values -gt 0
        __convene_complete_kind $row[4] $token
    else if test $in_program = yes
        __fish_complete_path $token
    else if set -l parts (string match -rg -- '^(--[^=]+)=(.*)' $token)
        and set row (__convene_row "$command" $parts[1])
        printf '%s\n' $parts[1]=(__convene_complete_kind $row[4] $parts[2])
    else if string match -q -- '-*' $token
        string replace -rf -- "^$command"'\|([^|]+)\|\d\|[^|]*\|' '$1\t' $__convene_table
    else
        __convene_complete_kind $operand $token
    end
end

for name in convene convene-mpiexec convene-torchrun
    complete -c $name -e
    complete -c $name -f -a '(__convene_complete)'
end
