#!/usr/bin/env bash
# The smoke tests with the clang 23 of Debian's unstable suite, and Debian's HIP.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

install_packages hipcc libamdhip64-dev
script/setup.sh --tests gfx1201
echo "deb $(debian_mirror) sid main" >/etc/apt/sources.list.d/sid.list
install_packages clang-23 clang-tools-23 libclang-rt-23-dev lld-23 llvm-23 || skip "Debian has no clang 23 to install"
# Debian's HIP 6 is older than this compiler. It uses a macro and three declarations that clang has
# dropped, and its library is not where clang looks.
cat script/rocm/wavefront_size.h - >"$work/dropped.h" <<'END'
#ifdef __HIP__
extern "C" __attribute__((device)) double __ocml_ceil_f64(double), __ocml_floor_f64(double), __ocml_rint_f64(double);
#endif
END
ln -sf /usr/lib/*/libamdhip64.so /usr/lib/
libraries=$(dirname "$(find /usr/lib -name ockl.bc -type f -print -quit)")
smoke_tests gfx1201 clang++-23 "--rocm-device-lib-path=$libraries" -include "$work/dropped.h"
