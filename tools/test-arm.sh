#!/bin/sh
# Cross-compiles the library and its C tests for 64-bit Arm, and runs them under qemu.
# Usage: test-arm.sh BUILD_FOLDER
set -eu
cd "$(dirname "$0")/.."

if ! dpkg --print-foreign-architectures | grep -qx arm64; then
    echo "Arm's cmocka is needed. As root, run: dpkg --add-architecture arm64" >&2
    exit 1
fi
tools/install-packages.sh cmake ninja-build gcc-aarch64-linux-gnu libc6-dev-arm64-cross \
    qemu-user libcmocka-dev:arm64
cmake -G Ninja -S . -B "$1" --log-level=WARNING --toolchain cmake/aarch64.cmake \
    -DTALLOW_TESTS=ON -DTALLOW_CUDA=OFF -DTALLOW_WERROR=ON
cmake --build "$1"
ctest --test-dir "$1" -j "$(nproc)" --output-on-failure --timeout 300
