#!/usr/bin/env bash
# Runs a command for one line of a list, whose first line names its tab-separated columns. A word
# that is a column's name, or starts with one and a slash, takes that line's value.
# usage: utils/run_line.sh LIST N COMMAND WORD...
set -euo pipefail

mapfile -t lines <"$1"
mapfile -t -d $'\t' names < <(printf '%s\t' "${lines[0]}")
mapfile -t -d $'\t' values < <(printf '%s\t' "${lines[$2]}")
shift 2
words=()
for word; do
  for column in "${!names[@]}"; do
    if [[ $word == "${names[column]}" || $word == "${names[column]}"/* ]]; then
      word=${values[column]}${word#"${names[column]}"}
      break
    fi
  done
  words+=("$word")
done
exec "${words[@]}"
