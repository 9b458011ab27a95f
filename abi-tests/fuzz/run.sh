#!/bin/bash
# abi-tests/fuzz/run.sh [RUNS [SEED]]: builds the fuzzers with clang, ASan and UBSan in build-fuzz/, and
# tries RUNS inputs (default 30000) on each. An input that fails is saved there; to run it again:
# build-fuzz/bin/fuzz_NAME FILE.
set -euo pipefail
cd "$(dirname "$0")/../.."
runs=${1:-30000}
seed=${2:-1}

cmake -S . -B build-fuzz -G Ninja -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug \
    -DCMAKE_C_FLAGS="-O1 -fsanitize=fuzzer-no-link" -DVP_SANITIZE=address,undefined \
    -DVP_FUZZ=ON -DVP_TESTS=OFF -DVP_CUDA=OFF -DVP_PARTS=abi-tests/fuzz >/dev/null
names=(text saved description dlpack)
cmake --build build-fuzz --target "${names[@]/#/fuzz_}"

for name in "${names[@]}"; do
    found=build-fuzz/corpus # emptied, so that a seed always gives the same run
    rm -rf "$found" && mkdir "$found"
    if ! "build-fuzz/bin/fuzz_$name" -runs="$runs" -seed="$seed" -max_len=512 -timeout=10 \
        -artifact_prefix=build-fuzz/ "$found" abi-tests/fuzz/seeds 2>"build-fuzz/$name.log"; then
        tail -n 50 "build-fuzz/$name.log"
        exit 1
    fi
    echo "fuzz $name: $(grep DONE "build-fuzz/$name.log")"
done
