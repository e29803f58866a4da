# shellcheck shell=bash
# What the scripts in tools, and .ci/run, share.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Some packages have other names on Debian 12 than on Debian 13 and Ubuntu 24.04.
is_debian_12() {
  grep -qs '^12\.' /etc/debian_version
}

if is_debian_12; then boost=1.81; else boost=1.83; fi

# shellcheck disable=SC2034
broker_packages=(
  g++ cmake ninja-build "libboost$boost-dev" "libboost-json$boost-dev" "libboost-url$boost-dev" libcli11-dev
  libcurl4-openssl-dev libfmt-dev libisal-dev libjs-chart.js libpcre2-dev librabbitmq-dev librocksdb-dev libspdlog-dev
  libssl-dev libxxhash-dev
)

install_missing() {
  if ! command -v apt-get > /dev/null; then
    echo "There is no apt-get here, so assuming that you have the equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2> /dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# download_packages PACKAGE..., into the current folder.
download_packages() {
  apt-get download -qq "$@" && return
  local as_root=()
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  apt-get download -qq "$@"
}

# unpack_program PACKAGE PROGRAM, into build/unpacked unless it is on the PATH.
# The package is not installed, because that may start a service.
unpack_program() {
  local package=$1 program=$2 folder=$root/build/unpacked
  [[ ! -x $folder/$program ]] && ! command -v "$program" > /dev/null || return 0
  if ! command -v apt-get > /dev/null; then
    echo "There is no apt-get here: put $program on the PATH" >&2
    return
  fi
  mkdir -p "$folder"
  (
    cd "$folder" || exit
    rm -f "$package"_*.deb
    download_packages "$package"
    dpkg-deb --fsys-tarfile "$package"_*.deb | tar -x --strip-components=3 --wildcards "./usr/*bin/$program"
    rm "$package"_*.deb
  )
}

# unpack_once NAME ADVICE COMMAND. Unless build/unpacked/NAME exists, COMMAND runs in a new folder, which then takes
# that name. ADVICE says what to do where there are no Debian packages.
unpack_once() {
  local folder=$root/build/unpacked/$1
  [[ ! -d $folder ]] || return 0
  if ! command -v apt-get > /dev/null; then
    echo "There is no apt-get here: $2" >&2
    return
  fi
  rm -rf "$folder.partial"
  mkdir -p "$folder.partial"
  (
    cd "$folder.partial" || exit
    "$3"
  )
  mv "$folder.partial" "$folder"
}

# The console's graph library, and the terms of those that it bundles. Installing it would bring Node.js and some 200
# packages, none of which the build needs.
extract_dagre() {
  local package
  for package in node-dagre-layout node-graphlibrary node-lodash; do
    download_packages $package
    dpkg-deb --extract "$package"_*.deb .
    cp "usr/share/doc/$package/copyright" "$package.txt"
  done
  cp usr/share/nodejs/dagre/dist/dagre.min.js .
  rm -r usr ./*.deb
}

# RabbitMQ and its Erlang. Installing them would start a service for each.
extract_rabbitmq() {
  local package erlang
  download_packages rabbitmq-server
  mapfile -t erlang < <(apt-cache depends --recurse --important rabbitmq-server | grep '^erlang-' | sort -u)
  download_packages "${erlang[@]}"
  for package in *.deb; do dpkg-deb --extract "$package" .; done
  rm ./*.deb
  # shellcheck disable=SC2016
  sed -i 's|ROOTDIR=/usr/lib/erlang|ROOTDIR=$(dirname "$(realpath "$0")")/..|' usr/lib/erlang/bin/erl
}

unpack_rabbitmq() {
  [[ -n ${RABBITMQ_SERVER:-} ]] ||
    unpack_once rabbitmq "set RABBITMQ_SERVER to RabbitMQ's sbin/rabbitmq-server" extract_rabbitmq
}

# install_node_packages FOLDER, unless they are newer than its lock file.
install_node_packages() {
  local folder=$root/$1
  [[ $folder/node_modules/.package-lock.json -nt $folder/package-lock.json ]] || (cd "$folder" && npm ci)
}

# test_clients [PYTEST_OPTION...]. The tests mostly wait, so there is one more process than there are cores.
test_clients() {
  # Debian's Python is the one that sees the packages that tools/test installs.
  /usr/bin/python3 -m pytest "$root/tests/clients" --numprocesses "$(($(nproc) + 1))" --dist loadfile "$@"
}

# configure FOLDER [CMAKE_OPTION...]. A folder that is already configured keeps its generator.
configure() {
  unpack_once dagre "give CMake -DDAGRE_JS with the path of dagre 0.8's dagre.min.js" extract_dagre
  CMAKE_GENERATOR=Ninja cmake --log-level=WARNING -S "$root" -B "$root/$1" "${@:2}" >&2
}

# build FOLDER [TARGET...]
build() {
  cmake --build "$root/$1" --parallel "$(nproc)" ${2:+--target} "${@:2}" >&2
}
