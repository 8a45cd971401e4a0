"""Headless Chromium and Firefox, which look up no host and do no background networking."""

import os
import shutil

import pytest
from selenium import webdriver

CHROMIUM_FLAGS = (
    "headless",
    "disable-background-networking",
    "disable-component-update",
    "disable-quic",
    "disable-sync",
    "no-first-run",
    "window-size=1300,950",
    "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
# geckodriver's own profile already turns off updates, telemetry and the like.
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,  # no DNS over HTTPS
    "network.proxy.type": 0,  # no proxy, which could look a host up in its place
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "media.gmp-manager.updateEnabled": False,
}


def installed(*names):
    """The path of a program. Given a driver's path, Selenium never tries to download one."""
    for name in names:
        if path := shutil.which(name):
            return path
    pytest.skip(f"{names[0]} is not installed")


def chromium():
    options = webdriver.ChromeOptions()
    for flag in CHROMIUM_FLAGS:
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # Chromium's sandbox refuses root
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(options, webdriver.ChromeService(installed("chromedriver")))


def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = installed("firefox-esr", "firefox")
    options.add_argument("--headless")
    options.enable_bidi = True  # for a viewport narrower than its narrowest window
    for name, value in FIREFOX_PREFERENCES.items():
        options.set_preference(name, value)
    # Only with this variable does a released Firefox let the profile turn off remote settings.
    environment = os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    service = webdriver.FirefoxService(installed("geckodriver"), env=environment)
    return webdriver.Firefox(options, service)


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


@pytest.fixture(scope="module", params=[chromium, firefox], ids=lambda start: start.__name__)
def each_browser(request):
    with request.param() as driver:
        yield driver
