# shellcheck shell=bash
# Completion for vp. It asks the program, so it knows every command, option and installed operator.

# _vp_choices NAME OPERATOR PROGRAM: the values of an attribute that lists them.
_vp_choices() {
    "$3" inspect "$2" | sed -nE "s/^  $1=([^ ,]*\|[^ ,]*).*/\1/p" | tr '|' '\n'
}

# Prints what may stand at the cursor. With nothing, the shell offers files.
_vp_candidates() {
    local program=$1 word=$2 command=${COMP_WORDS[1]} at=$COMP_CWORD
    # The shell makes a word of each "=", so look behind it for the name.
    [[ ${COMP_WORDS[at]} == = ]] || at=$((at - 1))
    local is_value=0
    [[ ${COMP_WORDS[at]} == = ]] && is_value=1
    local before=${COMP_WORDS[at - is_value]}

    local i operator="" is_literal=0 operators=""
    [[ $command == run || $command == inspect ]] && operators=$("$program" list | cut -d ' ' -f 1)
    for ((i = 2; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        '!') operator="" is_literal=0 ;;
        --) is_literal=1 ;;
        # Only a listed name counts: given a file, vp inspect would run its code.
        *.*) [[ ! $operator && $'\n'$operators$'\n' == *$'\n'"${COMP_WORDS[i]}"$'\n'* ]] &&
            operator=${COMP_WORDS[i]} ;;
        esac
    done

    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        "$program" --help | sed -nE '/^Commands:/,/^$/s/^  ([a-z]+) .*/\1/p'
    elif ((is_literal)); then
        return
    elif [[ $before == --device || $before == --require ]]; then
        printf '%s\n' cpu cuda
        [[ $command == check ]] || echo auto
    elif [[ $before == --lang ]]; then
        printf '%s\n' c cpp cuda
    elif [[ $word == -* ]]; then
        "$program" "$command" --help | sed -nE 's/^  (-h, )?(--[a-z-]+).*/\2/p'
    elif "$program" "$command" --help | grep -q -- "^  $before [A-Z]"; then
        return
    elif [[ $command == inspect || ($command == run && ! $operator) ]]; then
        echo "$operators"
    elif [[ $command == run ]] && ((is_value)); then
        [[ $before =~ ^[a-z0-9_]+$ ]] && _vp_choices "$before" "$operator" "$program"
    elif [[ $command == run && $word ]]; then
        "$program" inspect "$operator" | sed -nE 's/^  ([a-z0-9_]+=).*/\1/p'
        compgen -f -- "$word"
    fi
}

_vp() {
    local candidate
    COMPREPLY=()
    while IFS= read -r candidate; do
        [[ $candidate == "$2"* ]] && COMPREPLY+=("$candidate")
    done < <(_vp_candidates "${1/#\~\//$HOME/}" "$2" 2>/dev/null)
    if [[ ${COMPREPLY[*]} == *= && ${#COMPREPLY[@]} == 1 ]]; then
        compopt -o nospace +o filenames 2>/dev/null
    fi
    return 0
}

complete -o default -o filenames -F _vp vp
