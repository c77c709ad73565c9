# Chromium from Debian. Each test starts a browser of its own, so there is nothing to keep running.
chromium_install() { command -v chromium >/dev/null || apt_install chromium; }

chromium_start() { mkdir -p "$state/chromium"; }

chromium_stop() { [ ! -d "$state/chromium" ] || rmdir "$state/chromium"; }

chromium_env() { echo "export POLLEN_TEST_CHROMIUM=$(command -v chromium)"; }
