import threading
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from chapterhouse.web.server import Server
from tests.support.programs import need

expect.set_options(timeout=20_000)


@pytest.fixture
def serve():
    """Starts a reader of a workspace, and returns its address with the token."""
    with ExitStack() as stack:

        def start(workspace):
            server = Server(workspace)
            thread = threading.Thread(target=server.run)
            thread.start()
            stack.callback(thread.join)
            stack.callback(server.stop)
            return server.url

        yield start


@pytest.fixture
def client(serve, ws):
    """A client without a browser, which has been let in."""
    url = serve(ws)
    with httpx.Client(base_url=url.partition("?")[0], trust_env=False, timeout=60) as made:
        made.get(url)
        yield made


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program, home = need("chromium"), str(tmp_path_factory.mktemp("browser"))
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program, env={"HOME": home, "PATH": "/usr/bin:/bin"})
        yield launched
        launched.close()


@pytest.fixture
def visit(browser, serve):
    """Opens a workspace's reader. A script's error, or a request to anywhere else, fails the test."""
    faults, hosts = [], set()
    context = browser.new_context()

    def only_ours(route):
        if urlsplit(route.request.url).netloc in hosts:
            route.continue_()
        else:
            faults.append(route.request.url)
            route.abort()

    def open_reader(workspace):
        url = serve(workspace)
        hosts.add(urlsplit(url).netloc)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.goto(url)
        return page

    context.route("**/*", only_ours)
    yield open_reader
    context.unroute_all(behavior="ignoreErrors")
    context.close()
    assert faults == []
