"""Headless Chromium, which can reach no host but this machine."""

import os
import shutil

import pytest
from selenium import webdriver

DRIVER = shutil.which("chromedriver")
WORDS = (
    "headless",
    "disable-background-networking",
    "window-size=1300,950",
    "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


@pytest.fixture(scope="module")
def browser():
    if DRIVER is None:
        pytest.skip("chromedriver is not installed")
    options = webdriver.ChromeOptions()
    for word in WORDS:
        options.add_argument(f"--{word}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # Chromium's sandbox refuses root
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver
