#!/usr/bin/env bash
# libcxx_check.sh COMPILER: builds all but measure/ with that Clang and libc++, as on macOS, and runs
# the C++ tests. Debian's GoogleTest and fmt are built for libstdc++, so both are compiled anew.
set -euo pipefail
folder=$PWD/build/libcxx
settings=(-G Ninja -DCMAKE_CXX_COMPILER="$1" -DCMAKE_BUILD_TYPE=Release
  -DCMAKE_CXX_FLAGS='-stdlib=libc++ -DFMT_HEADER_ONLY' -DCMAKE_CXX_FLAGS_RELEASE=-O0
  -DCMAKE_EXE_LINKER_FLAGS=-static-libstdc++) # Debian's shared libc++ is older than its headers.

cmake -S /usr/src/googletest -B "$folder/googletest" "${settings[@]}" \
  -DCMAKE_INSTALL_PREFIX="$folder/prefix" >/dev/null
cmake --build "$folder/googletest" --target install >/dev/null

cmake -S . -B "$folder" "${settings[@]}" -DCMAKE_PREFIX_PATH="$folder/prefix" -DWAVECAST_TESTS=ON \
  -DWAVECAST_TORCH=OFF -DWAVECAST_CUPTI=OFF >/dev/null
cmake --build "$folder" -- -k 0
ctest --test-dir "$folder" --output-on-failure --exclude-regex '^Pytest'
