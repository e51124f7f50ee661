#!/bin/sh
# Usage: fuzz.sh BUILD_FOLDER SECONDS   Shares the time between the fuzzers. `make fuzz` runs this.
# What crashes is written to the build folder. Its place as a test is tests/fixtures/fuzz.
set -eu
fixtures=$(cd "$(dirname "$0")/../../fixtures" && pwd)
cd "$1"
mkdir -p models texts
for model in "$fixtures"/format-*/model.*; do
    cp "$model" "models/$(basename "$(dirname "$model")").$(basename "$model")"
done
for choice in 0 1 2 3 4 5 6 7 8 9; do
    printf '%sA dog runs.\r\n\nIt’s 3 e\314\201 ⟦0⟧, 你好。' $choice > texts/$choice
done
{ printf 0; for _ in $(seq 24); do printf "Ж, 你。 a. "; done; } > texts/long  # It has to be cut.
limits="-timeout=20 -rss_limit_mb=2048 -print_final_stats=1"
./fuzz_model $limits -max_total_time=$(($2 * 3 / 4)) models "$fixtures/fuzz"
./fuzz_text $limits -max_total_time=$(($2 / 4)) -max_len=600 texts
