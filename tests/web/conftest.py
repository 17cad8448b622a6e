import pytest
from support.browser import browser
from support.page import fresh_page
from support.web import serving


@pytest.fixture(scope="package")
def engine():
    with serving("--player=alphago,from=shipped,threads=1,sims=16") as served:
        yield served


@pytest.fixture(scope="package")
def driver(program):
    with browser(program) as opened:
        yield opened


@pytest.fixture
def page(driver, engine, tmp_path):
    with fresh_page(driver, engine.url, tmp_path) as opened:
        yield opened
