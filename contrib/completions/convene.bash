# shellcheck shell=bash
# Completion of convene for bash, with bash-completion. src/client/manual makes the table.

_convene_table=(
  @TABLE@
)

# _convene_row COMMAND FLAG: sets count and kind.
_convene_row() {
  local row
  for row in "${_convene_table[@]}"; do
    [[ $row == "$1|$2|"* ]] || continue
    IFS='|' read -r _ _ count kind _ <<<"$row"
    return
  done
  return 1
}

# _convene_offer PREFIX END: offers what stands between PREFIX and END in the rows.
_convene_offer() {
  local row
  for row in "${_convene_table[@]}"; do
    [[ $row == "$1$cur"* ]] || continue
    row=${row#"$1"}
    # shellcheck disable=SC2295 # END is a pattern
    row=${row%%$2*}
    [[ " ${COMPREPLY[*]} " == *" $row "* ]] || COMPREPLY+=("$row")
  done
}

_convene_complete_kind() {
  local choices
  case $1 in
    file) _filedir ;;
    directory) _filedir -d ;;
    host) _known_hosts_real -- "$cur" ;;
    program)
      compopt -o filenames
      mapfile -t COMPREPLY < <(compgen -c -- "$cur")
      ;;
    job)
      choices=$(convene ps --json 2>/dev/null | grep -oE '"(id|name)": ?"[[:alnum:]_.-]+"' | cut -d'"' -f4)
      ;;&
    word*) choices=${1#word} ;;&
    job | word*) mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur") ;;
  esac
}

_convene() {
  # shellcheck disable=SC2034 # _init_completion sets them all
  local cur prev words cword split count kind command='' next=1 in_program=''
  _init_completion -s -n : || return
  if [[ ${words[0]} == *-mpiexec || ${words[0]} == *-torchrun ]]; then command=${words[0]##*-}; fi
  until _convene_row "$command" ''; do
    if ((next == cword)); then
      _convene_offer "${command:+$command }" '[ |]'
      return
    fi
    command+=${command:+ }${words[next++]}
  done

  local operand=$kind
  if [[ $split == true ]]; then
    _convene_row "$command" "$prev" && _convene_complete_kind "$kind"
    return
  fi
  for (( ; next < cword; next++)); do
    if [[ ${words[next]} == : ]]; then
      in_program=
    elif [[ ! $in_program ]] && _convene_row "$command" "${words[next]}"; then
      ((next += count))
    elif [[ ${words[next]} != -* && $operand == program ]]; then
      in_program=yes
    fi
  done

  if ((next > cword)); then
    _convene_complete_kind "$kind"
  elif [[ $in_program ]]; then
    _filedir
  elif [[ $cur == -* ]]; then
    _convene_offer "$command|" '[|]'
  else
    _convene_complete_kind "$operand"
  fi
}

complete -F _convene convene convene-mpiexec convene-torchrun
