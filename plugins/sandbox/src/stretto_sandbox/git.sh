# Runs $git, with $common in place of the repository of the checkout at $top. Any other repository is left alone.
while [ "$1" = -C ]; do cd "$2" && shift 2 || exit; done
here=$(pwd -P)
until [ -z "$here" ] || [ -e "$here/.git" ]; do here=${here%/*}; done
if [ "$here" = "$top" ] && [ "$1" != init ] && [ "$1" != clone ]; then export GIT_COMMON_DIR="$common"; fi
exec "$git" "$@"
