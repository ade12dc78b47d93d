#!/bin/sh
# cached-compile.sh CCACHE SOURCE_FOLDER COMPILER ARGUMENT...
#
# Lets one cache serve every clone of the project, with or without warnings as errors. ccache therefore ignores
# -Werror. It repeats the warnings of the compilation that it has stored, and those are made an error here.
ccache=$1
export CCACHE_BASEDIR="$2" CCACHE_NOHASHDIR=1 CCACHE_IGNOREOPTIONS="-Werror -Werror=all-warnings"
shift 2
case " $* " in
  *" -Werror "* | *" -Werror=all-warnings "*) ;;
  *) exec "$ccache" "$@" ;;
esac

said=$("$ccache" "$@" 2>&1)
status=$?
[ -z "$said" ] || printf '%s\n' "$said" >&2
case $said in
  *warning*) exit 1 ;;
  *) exit $status ;;
esac
