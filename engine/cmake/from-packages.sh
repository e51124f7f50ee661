#!/bin/sh
# Usage: from-packages.sh NAME
# Puts a library's source under ./unpacked, through this machine's package managers. Clusters and
# company networks often reach a mirror of those, and not GitHub. It needs no root.
set -eu
mkdir unpacked

if [ "$1" = sentencepiece ]; then
    # Its makers' source distribution holds the C++ library. Debian's is older.
    # Within `pip install`, PYTHONPATH hides pip itself, and constraints pin the Python package.
    unset PYTHONPATH PIP_CONSTRAINT PIP_BUILD_CONSTRAINT
    python3 -m pip download --no-deps --no-binary sentencepiece sentencepiece==0.2.1
    tar -xf sentencepiece-0.2.1.tar.gz
    mv sentencepiece-0.2.1/sentencepiece unpacked
    exit
fi

# apt lists source packages only on request, so it gets an index of its own, from the same mirror.
mkdir -p lists/partial
. /etc/os-release
cat /etc/apt/sources.list /etc/apt/sources.list.d/*.list | sed -n 's/^deb /deb-src /p' > apt.list
sed 's/^Types:.*/Types: deb-src/' "/etc/apt/sources.list.d/$ID.sources" > apt.sources || true
apt="apt-get -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts=$PWD
    -o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD -o Acquire::Retries=0"
$apt update || true
$apt source --download-only "$1"
tar -xf "$1"_*.orig.tar.* -C unpacked
