#!/bin/bash
# The start of every built-in script. Each file has a job of its own, so that a tool
# that is missing or stuck costs no other file.
set -u
export LC_ALL=C TZ=UTC S_TIME_FORMAT=ISO
cd "$OUTPUT_DIR" || exit

# Samples are 5 s apart, but a short run still has one interval, and a long one 720.
interval=$((DURATION_SECONDS > 3600 ? (DURATION_SECONDS + 719) / 720 : 5))
interval=$((interval < DURATION_SECONDS ? interval : DURATION_SECONDS))
intervals=$((DURATION_SECONDS / interval))
declare -A files

# once FILE COMMAND... saves the command's output.
once() {
	"${@:2}" >"$1" &
	files[$!]=$1
}

# sampled FILE COMMAND... saves it at the start, after each interval, and at the end.
sampled() { once "$1" repeat "${@:2}"; }

repeat() {
	local start=$SECONDS due=0 elapsed status=0
	while :; do
		printf '=== %(%FT%TZ)T\n' -1
		"$@" || status=$?
		((status == 127 || due >= DURATION_SECONDS)) && return "$status"
		elapsed=$((SECONDS - start))
		due=$(((elapsed > due ? elapsed : due) + interval))
		due=$((due < DURATION_SECONDS ? due : DURATION_SECONDS))
		sleep $((due > elapsed ? due - elapsed : 0))
	done
}

# finish waits for every file, and fails if one of them did.
finish() {
	local job failed=()
	for job in "${!files[@]}"; do
		wait "$job" || failed+=("${files[$job]}")
	done
	((${#failed[@]} == 0)) && return
	echo "incomplete: ${failed[*]}" >&2
	return 1
}

