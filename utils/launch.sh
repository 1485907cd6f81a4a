# shellcheck shell=bash
# Running a command as numbered jobs through any of Kaldi's launchers. Source it after path.sh.

# usage: launch "$cmd" COUNT "LAUNCHER OPTIONS" LOG_PATH.JOB.log COMMAND WORD...
# A word that is exactly JOB becomes the job's number, 1 to COUNT. Every other word arrives as it
# is, so `|` and `>` are plain text. With a COUNT of 0, nothing runs.
launch() {
  local launcher count=$2 options log=$4 name=JOB word words=()
  read -ra launcher <<<"$1"
  read -ra options <<<"$3"
  shift 4
  ((count > 0)) || return 0
  if [[ $log != *.JOB.log ]]; then
    echo "$0: a log's name must end in .JOB.log, unlike $log" >&2
    return 1
  fi
  if ! command -v "${launcher[0]:-}" >/dev/null; then
    echo "$0: the launcher '${launcher[0]:-}' is not found; see cmd.sh and --cmd" >&2
    return 1
  fi
  log=${log%.JOB.log}
  [[ $log == /* || $log == [[:alpha:]]*/* ]] || log=./$log
  mkdir -p "${log%/*}/" || return
  if ! _is_own_launcher "${launcher[0]}"; then
    log=$(_plain_path "$log") || return
  fi
  # A launcher replaces its variable wherever it occurs, as in a folder named JOBS.
  while [[ $log == *"$name"* ]]; do name+=X; done
  for word; do
    if [[ $word == JOB ]]; then words+=("$name"); else words+=("$(for_launcher "$word")"); fi
  done
  "${launcher[@]}" ${options[@]+"${options[@]}"} "$name=1:$count" "$log.$name.log" "${words[@]}"
}

# Kaldi's launchers hand their words to bash, and replace JOB in them. Written as $'...' with no
# blank and no JOB inside, any text comes out of every one of them as it went in.
for_launcher() {
  local LC_ALL=C text=$1 at letter
  if [[ $text =~ ^[[:alnum:]_./+,:=@-]+$ && $text != *JOB* ]]; then
    printf '%s\n' "$text"
    return
  fi
  printf "$'"
  for ((at = 0; at < ${#text}; at++)); do
    letter=${text:at:1}
    if [[ $letter == [[:alnum:]_./+,:=@-] && $letter != J ]]; then
      printf %s "$letter"
    else
      printf '\\x%02x' $(($(printf %d "'$letter") & 255))
    fi
  done
  printf "'"
}

_is_own_launcher() {
  local path
  path=$(command -v "$1")
  [[ $path -ef $PYRFN_ROOT/utils/${path##*/} ]]
}

# Kaldi's launchers put the log's path into shell commands unquoted, so a folder with a blank or the
# like is reached by a link. That is made in the current folder, which a cluster's nodes can see.
_plain_path() {
  local LC_ALL=C folder=${1%/*} file=${1##*/} link
  if [[ $folder == *[^[:alnum:]_./+-]* ]]; then
    [[ $folder == /* ]] || folder=$PWD/$folder
    link=.log_links/$(cksum <<<"$folder" | tr ' ' _)
    [[ $link -ef $folder ]] || { mkdir -p .log_links && ln -sfn "$folder" "$link"; } || return
    folder=$link
  fi
  echo "$folder/${file//[^[:alnum:]_.+-]/_}"
}
