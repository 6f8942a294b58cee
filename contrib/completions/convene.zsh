#compdef convene convene-mpiexec convene-torchrun
# Completion of convene for zsh. src/client/manual makes the table.

local -a table=(
  @TABLE@
)

# The action of _arguments for a kind of word.
_convene_action() {
  case $1 in
    file) REPLY=_files ;;
    directory) REPLY='_files -/' ;;
    host) REPLY='_sequence _hosts' ;;
    program) REPLY='{_alternative "commands:command:_command_names -e" "files:program:_files -g *(-*)"}' ;;
    job) REPLY=_convene_jobs ;;
    word*) REPLY="(${1#word })" ;;
    *) REPLY=' ' ;;
  esac
}

_convene_jobs() {
  compadd "$@" -- $(convene ps --json 2>/dev/null | grep -oE '"(id|name)": ?"[[:alnum:]_.-]+"' | cut -d'"' -f4)
}

local command= row REPLY
local -a field specs
[[ $service == convene-* ]] && command=${service#convene-}

# Each word of the command's name is taken off the line.
while [[ -z ${(M)table:#$command\|\|*} ]]; do
  if ((CURRENT == 2)); then
    for row in ${(M)table:#${command:+$command }[^|]#\|\|*}; do
      field=("${(@s:|:)${row#${command:+$command }}}")
      specs+=("${field[1]%% *}:$field[5]")
    done
    _describe command specs
    return
  fi
  command+=${command:+ }$words[2]
  shift words
  ((CURRENT--))
done

# Options start again after a lone colon.
local -i colon=${${(@)words[1,CURRENT-1]}[(I):]}
if ((colon > 1)); then
  shift $((colon - 1)) words
  ((CURRENT -= colon - 1))
fi

for row in ${(M)table:#$command\|*}; do
  field=("${(@s:|:)row}")
  _convene_action $field[4]
  if [[ -n $field[2] ]]; then
    [[ $field[2] == --* && $field[3] == 1 ]] && field[2]+==
    specs+=("*${field[2]}[${field[5]//(#m)[][\\]/\\$MATCH}]")
    repeat $field[3] specs[-1]+=":value:$REPLY"
  elif [[ $field[4] == program ]]; then
    specs+=("(-)1:program:$REPLY" '*::argument:_files')
  elif [[ $field[4] == job ]]; then
    specs+=("*:job:$REPLY")
  fi
done
_arguments : $specs
