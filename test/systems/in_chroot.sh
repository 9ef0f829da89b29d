#!/usr/bin/env bash
# in_chroot.sh FOLDER SUITE SCRIPT
# Runs a script of the checkout in a new, minimal Debian, which has no GPU and none of this machine's
# tools. After a failure the system stays in FOLDER/system.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
system=$work/system suite=$2 script=$3

((EUID == 0)) || skip "a chroot needs root"
have debootstrap || skip "it needs debootstrap"
# What is mounted in these namespaces goes with them, however the test ends.
isolated=(unshare --mount --pid --fork --kill-child)
"${isolated[@]}" true || skip "this machine allows no namespaces"
mirror=$(debian_mirror)
[[ -n $mirror ]] || skip "apt knows no Debian mirror"

rm -rf --one-file-system "$system"
# An older debootstrap does not know the suite, but one script serves them all.
"${isolated[@]}" --mount-proc debootstrap --variant=minbase "$suite" "$system" "$mirror" sid >"$work/debootstrap.log" ||
    { tail "$work/debootstrap.log" && die "debootstrap failed"; }
# It reaches the mirror as this machine does.
apt-config dump Acquire::Check-Date Acquire::Check-Valid-Until Acquire::http >"$system/etc/apt/apt.conf.d/90host"
mkdir "$system/ck_tile"
tar -C "$root" --anchored --exclude=./build --exclude=./.git --exclude="./${work#"$root"/}" -c . | tar -C "$system/ck_tile" -x

"${isolated[@]}" "--root=$system" --wd=/ck_tile --mount-proc env -i HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin \
    "CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "$script" /work
rm -rf --one-file-system "$system"
