#!/usr/bin/env bash
# Builds, tests and installs Takt on Debian 12, installing the packages that each command lacks.
set -euo pipefail

readonly BUILD_PACKAGES=(
    g++ clang-22 libclang-22-dev lld-22 llvm-22 llvm-22-dev
    avr-libc binutils-avr gcc-avr
)
readonly SIMULATOR_PACKAGES=(
    libelf-dev libsimavr-dev libunicorn-dev llvm-22-tools
    gcc-arm-none-eabi gcc-riscv64-unknown-elf arduino-core-avr sigrok-cli csmith libcsmith-dev
)
readonly PROJECT_PACKAGES=(
    arduino arduino-builder arduino-mk ccache cmake make ninja-build tmux
    libnewlib-arm-none-eabi picolibc-riscv64-unknown-elf
)
readonly BENCH_PACKAGES=(libomp-22-dev libpolly-22-dev time)
readonly AARCH64_PACKAGES=(libc6-dev-arm64-cross libstdc++-12-dev-arm64-cross qemu-user)
readonly LINT_PACKAGES=(shellcheck)

usage() {
    cat <<'END'
usage: ./x demo            build two programs both ways and compare their cycles
       ./x test            check formatting and lints, and run every test
       ./x bench [AREA]    run the benchmarks, or those of one area; --help lists the options
       ./x install PREFIX  install takt, takt-cc and takt-c++ into PREFIX/bin
       ./x package [DIR]   write a .deb and a relocatable tarball into DIR, or target/package
END
}

fail() {
    echo "x: error: $*" >&2
    exit 1
}

need_packages() {
    command -v cargo >/dev/null || fail "cannot find cargo; install Rust with rustup"
    if ! command -v dpkg-query >/dev/null; then
        echo "x: this is not Debian; assuming that you have the equivalents of: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        if [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
            missing+=("$package")
        fi
    done
    ((${#missing[@]} > 0)) || return 0

    echo "x: installing ${missing[*]}" >&2
    if ((EUID != 0)); then
        command -v sudo >/dev/null || fail "cannot find sudo; as root, run: apt install ${missing[*]}"
        as_root=(sudo)
    fi
    # One unreachable source should not stop an installation that does not need it.
    "${as_root[@]}" apt-get update -qq >&2 || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}" >&2 ||
        fail "cannot install ${missing[*]}; on Debian 12, LLVM 22 is in bookworm-security"
}

run_tests() {
    need_packages "${BUILD_PACKAGES[@]}" "${SIMULATOR_PACKAGES[@]}" "${PROJECT_PACKAGES[@]}" "${LINT_PACKAGES[@]}"
    if [[ $(uname -m) != aarch64 && -d $(rustc --print target-libdir --target aarch64-unknown-linux-gnu) ]]; then
        need_packages "${AARCH64_PACKAGES[@]}"
        export TAKT_TEST_AARCH64=1
    fi
    cargo fmt --all --check
    shellcheck x .ci/run
    cargo clippy --locked --workspace --all-targets -- -D warnings
    # The test suite runs the driver's programs, which Cargo does not know.
    cargo build --locked --workspace --bins
    cargo test --locked --workspace --no-fail-fast
}

run_from_test_suite() {
    local program=$1
    shift
    need_packages "${BUILD_PACKAGES[@]}" "${SIMULATOR_PACKAGES[@]}"
    cargo build --locked --release --workspace --bins
    program=$(realpath "$programs/$program")
    cd "$caller"
    "$program" "$@"
}

# TAKT_PROGRAMS names a folder with programs that are built already.
install_into() {
    local prefix=$1
    mkdir -p "$prefix" || fail "cannot write to $prefix"
    if [[ -z ${TAKT_PROGRAMS:-} ]]; then
        need_packages "${BUILD_PACKAGES[@]}"
        cargo build --locked --release --package takt-cc
    fi
    "${TAKT_PROGRAMS:-$programs}/takt" install "$prefix"
    install -Dm644 -t "$prefix/share/doc/takt" README.md CHANGELOG.md LICENSE
    install -Dm644 -t "$prefix/share/doc/takt/docs" docs/*.md
}

package_into() {
    local folder=$1 version architecture name
    root=$(mktemp -d)
    trap 'rm -rf "$root"' EXIT
    umask 022
    chmod 755 "$root"
    install_into "$root/usr"
    version=$("$root/usr/bin/takt" --version)
    version=${version#takt }
    architecture=$(dpkg --print-architecture)
    name=takt-$version-$(uname -m)
    mkdir -p "$folder" || fail "cannot write to $folder"
    tar -C "$root" --owner=0 --group=0 --transform "s,^usr,$name,S" -czf "$folder/$name.tar.gz" usr

    mkdir "$root/DEBIAN"
    cat >"$root/DEBIAN/control" <<END
Package: takt
Version: $version
Architecture: $architecture
Maintainer: The Takt project
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: clang-22, lld-22, llvm-22, avr-libc, binutils-avr, gcc-avr, libc6 (>= 2.36), libgcc-s1, libstdc++6
Suggests: cmake, gcc-arm-none-eabi, libnewlib-arm-none-eabi, gcc-riscv64-unknown-elf, picolibc-riscv64-unknown-elf
Section: devel
Priority: optional
Description: clang plugin and driver that put execution time under control
 Single-path and constant-time code, timing analysis, cycle-exact I/O on AVR,
 speculative parallel loops and VLIW scheduling, from plain C.
END
    dpkg-deb --root-owner-group -Zgzip --build "$root" "$folder/takt_${version}_$architecture.deb" >&2
    echo "x: wrote $name.tar.gz and takt_${version}_$architecture.deb in $folder" >&2
}

caller=$PWD
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")"
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
programs=$CARGO_TARGET_DIR/release

case "${1:-}:$#" in
demo:1) run_from_test_suite takt-demo ;;
test:1) run_tests ;;
bench:*)
    need_packages "${BENCH_PACKAGES[@]}"
    run_from_test_suite takt-bench "${@:2}"
    ;;
install:2)
    prefix=$(cd "$caller" && realpath -m -- "$2")
    install_into "$prefix"
    echo "x: installed takt, takt-cc and takt-c++ in $prefix/bin" >&2
    ;;
package:[12])
    folder=$(cd "$caller" && realpath -m -- "${2:-$CARGO_TARGET_DIR/package}")
    package_into "$folder"
    ;;
help:1 | --help:1 | -h:1) usage ;;
*)
    usage >&2
    exit 2
    ;;
esac
