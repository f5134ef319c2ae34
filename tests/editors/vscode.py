"""A real VS Code with our packaged extension: code-server, seen through a headless Chromium."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

VSIX = Path(__file__).parents[2] / "vscode-extension/dist/lanewise.vsix"
TIMEOUT_MS = 45_000
SETTINGS = {
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.colorTheme": "Default Dark Modern",
    "telemetry.telemetryLevel": "off",
    "git.enabled": False,
    "json.schemaDownload.enable": False,
    "chat.disableAIFeatures": True,
    "editor.minimap.enabled": False,
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "security.workspace.trust.startupPrompt": "never",
}
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


class Window:
    def __init__(self, page):
        self.page = page

    def run(self, command):
        self._quick_open(f">{command}", command)

    def open(self, name):
        self._quick_open(name, name)
        expect(self.page.locator(".tab.active").first).to_contain_text(name)

    def go_to(self, text, needle):
        *above, before = text[: text.index(needle)].split("\n")
        self._quick_open(f":{len(above) + 1}:{len(before) + 1}", str(len(above) + 1))

    def choose(self, label):
        self.page.locator(".quick-input-list .monaco-list-row", has_text=label).first.click()

    def status(self, text):
        return self.page.locator(".statusbar-item", has_text=text)

    @property
    def errors(self):
        return self.page.locator(".squiggly-error")

    @property
    def hover(self):
        return self.page.locator(".monaco-hover:visible")

    @property
    def panel(self):
        return self.page.frame_locator("iframe.webview").frame_locator("#active-frame")

    def _quick_open(self, typed, label):
        self.page.mouse.move(0, 0)  # Or a tooltip may open over the list.
        self.page.keyboard.press("F1")
        self.page.locator(".quick-input-box input").fill(typed)
        self.choose(label)


@contextlib.contextmanager
def vscode(folder, home, environment, trusted=True, settings=None):
    (home / "User").mkdir(parents=True)
    (home / "User/settings.json").write_text(json.dumps(SETTINGS | (settings or {})))
    program = shutil.which("code-server")
    command = [program, "--config", home / "config.yaml", "--user-data-dir", home, "--extensions-dir", home / "added"]
    # No marketplace; and VSCODE_CLI keeps our PATH from being replaced by that of a login shell.
    environment = environment | {"EXTENSIONS_GALLERY": "{}", "VSCODE_CLI": "1"}
    subprocess.run([*command, "--install-extension", VSIX], env=environment, check=True)
    command += ["--auth", "none", "--bind-addr", "127.0.0.1:0", "--disable-telemetry", "--disable-update-check"]
    command += ["--disable-workspace-trust"] if trusted else []
    with _serving(command, environment) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": 1440, "height": 860})
        page.set_default_timeout(TIMEOUT_MS)
        expect.set_options(timeout=TIMEOUT_MS)
        page.goto(f"{address}?folder={folder}")
        expect(page.locator(".explorer-item").first).to_be_visible()
        try:
            yield Window(page)
        finally:
            page.screenshot(path=home / "last.png")  # For whoever looks into a failure.


@contextlib.contextmanager
def _serving(command, environment):
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True, process_group=0) as server:
        try:
            yield next(match[1] for line in server.stdout if (match := re.search(r"listening on (http\S+)", line)))
        finally:
            os.killpg(server.pid, signal.SIGKILL)
