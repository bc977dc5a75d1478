#!/usr/bin/env bash
# A night's job: trains a model, and puts it into service only if it passes against the last one.
#
# usage: nightly.sh MODEL PAST LATEST [arguments of `tmlp train`, such as --catalog products.csv]
#
#   MODEL   the file that the service loads
#   PAST    the whole log, up to where LATEST begins
#   LATEST  the latest day, or week in a small shop; it tests the model, which is then told of it
#
# It exits with 0 if MODEL was replaced. Otherwise MODEL is as it was, and the exit code is that of the step that failed.
set -euo pipefail

model=$1
past=$2
latest=$3
shift 3

# Options such as user_column are needed wherever a log is read.
options=()
previous=
for argument in "$@"; do
    if [[ $previous == --set ]]; then
        options+=(--set "$argument")
    elif [[ $argument == --set=* ]]; then
        options+=("$argument")
    fi
    previous=$argument
done

# MODEL may have been told of LATEST already, so the rival is the last model that passed, as it came from training.
baseline=$model.trained
candidate=$model.candidate.$$
trap 'rm -f "$candidate"' EXIT

tmlp train --interactions "$past" "$@" --out "$candidate"
if [[ -e $baseline ]]; then
    tmlp eval "$candidate" --baseline "$baseline" --test "$latest" "${options[@]}"
elif [[ -e $model ]]; then
    tmlp eval "$candidate" --baseline "$model" --test "$latest" "${options[@]}"
fi
tmlp update "$candidate" --interactions "$latest" "${options[@]}" --out "$model"
mv "$candidate" "$baseline"
