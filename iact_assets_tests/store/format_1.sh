# A small store of format 1: files, a duplicate, a pinned champion, baselines and predictions.
set -e
iact() { "$PYTHON" -m iact_assets.cli "$@"; }

mkdir -p "$IACT_HOME"
printf 'intensity_cuts = [50]\n[automation]\nsettle_seconds = 0\n[training]\nmax_epochs = 1\n' > "$IACT_HOME/iact.toml"
iact simulate --camera taiga --particle gamma --events 600 --reuse 2 --seed 1
copied=$(iact simulate --camera taiga --particle proton --events 600 --reuse 2 --seed 2)
cp "$copied" "$IACT_HOME/inbox/copy.h5"
iact run
iact models pin
