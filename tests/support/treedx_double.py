"""A stand-in for TreeDX on loopback: routes from its OpenAPI file, replies and faults from its source.

Like the server, it hides protected paths, moves a branch by force, and frees a lease whoever holds it.
"""

import base64
import hashlib
import itertools
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace
from urllib.parse import parse_qsl

from tests.support.loopback import Loopback

TOKEN = "dummy-treedx-token"
MAIN = "refs/heads/main"
_PROTECTED = re.compile(r"(^|/)(\.git|\.ssh|node_modules|dist|target|_build|deps)(/|$)|\.(key|pem)$|(^|/)\.env(\.|$)")
_CODES = {
    401: "authentication_required",
    403: "permission_denied",
    404: "not_found",
    409: "conflict",
    413: "payload_too_large",
    422: "validation_error",
    500: "git_error",
    503: "server_busy",
}


class Refusal(Exception):
    def __init__(self, status, message="Refused.", **details):
        self.status = status
        self.body = {"ok": False, "error": {"code": _CODES[status], "message": message, "details": details}}


def object_id(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


class TreeDx:
    """`before[verb]` and `after[verb]` are hooks that each run once. `after` gets the reply, and may return another.

    A hook may raise `Refusal`, or `ConnectionError` to hang up. `calls` lists the verbs that were asked for.
    """

    ROUTES = (
        ("GET /repos", "repos"),
        ("GET /repos/{}/refs", "refs"),
        ("POST /repos/{}/paths/list", "list"),
        ("POST /repos/{}/query", "query"),
        ("POST /repos/{}/files/read", "read"),
        ("POST /repos/{}/workspaces", "open"),
        ("GET /workspaces/{}", "workspace"),
        ("PUT /workspaces/{}/blobs/upload", "upload"),
        ("POST /workspaces/{}/blobs/delete", "delete"),
        ("POST /workspaces/{}/commit", "commit"),
        ("POST /workspaces/{}/close", "close"),
    )

    def __init__(self):
        self.commits, self.branches, self.workspaces, self.leases = {}, {}, {}, {}
        self.before, self.after, self.calls = {}, {}, []
        self.max_blob_bytes = 10 * 2**20
        self._numbers, self._lock = itertools.count(1), threading.RLock()
        self.force({".treedxkeep": b""})

    def __enter__(self):
        self._server = Loopback(_Handler)
        self._server.double = self
        self.url, self.is_up = f"treedx+{self._server.url}/team-pool", True
        return self

    def __exit__(self, *_):
        self.is_up = False
        self._server.stop()

    def force(self, tree, ref=MAIN):
        """Point the branch at a new commit of exactly these files, as a racing writer's commit does."""
        sha = hashlib.sha1(b"%d" % next(self._numbers)).hexdigest()
        self.commits[sha], self.branches[ref] = dict(tree), sha
        return sha

    def answer(self, method, route, token, params, body):
        if not self.is_up:
            raise ConnectionError
        if token != f"Bearer {TOKEN}":
            raise Refusal(401, f"{token} is not valid.")
        for pattern, verb in self.ROUTES:
            if found := re.fullmatch(pattern.replace(" ", " /api/v1").format("([^/]+)"), f"{method} {route}"):
                with self._lock:
                    self.calls.append(verb)
                    self.before.pop(verb, lambda: None)()
                    if route.startswith("/api/v1/repos/") and found[1] != "repo_1":
                        raise Refusal(404, "Repository not found.")
                    params |= {"bytes": body} if verb == "upload" else json.loads(body or "{}")
                    reply = {"ok": True, **getattr(self, f"_{verb}")(params, *found.groups())}
                    return self.after.pop(verb, lambda _: None)(reply) or reply
        raise Refusal(404)

    def _repos(self, _):
        return {"repos": [{"repoId": "repo_1", "repositoryName": "team-pool", "defaultRef": MAIN}]}

    def _refs(self, *_):
        kept = [
            {"name": f"refs/treedx/commits/{sha}", "target": sha, "kind": "preserved_commit"} for sha in self.commits
        ]
        return {"refs": [{"name": name, "target": sha, "kind": "branch"} for name, sha in self.branches.items()] + kept}

    def _resolve(self, ref):
        if (sha := self.branches.get(ref, ref)) not in self.commits:
            raise Refusal(404 if ref.startswith("refs/") else 500, f"ref or object not found: {ref}")
        return sha

    def _page(self, params, field, paths, describe, default, most):
        paths = sorted(path for path in paths if _may_see(params, path))
        limit = min(params.get("limit", default), most)
        start = json.loads(base64.urlsafe_b64decode(params["cursor"] + "=="))["offset"] if params.get("cursor") else 0
        more = len(paths) > start + limit
        cursor = base64.urlsafe_b64encode(b'{"offset":%d}' % (start + limit)).decode().rstrip("=") if more else None
        return {
            "resolvedRef": self._resolve(params["ref"]),
            field: [{"path": path, **describe(path)} for path in paths[start : start + limit]],
            "page": {"limit": limit, "hasMore": more, "nextCursor": cursor},
        }

    def _list(self, params, _):
        tree = self.commits[self._resolve(params["ref"])]
        folders = set() if params.get("kinds") == ["blob"] else {path.rpartition("/")[0] for path in tree} - {""}

        def describe(path):
            if path in folders:
                return {"kind": "tree", "objectId": "f" * 40, "size": None}
            return {"kind": "blob", "objectId": object_id(tree[path]), "size": len(tree[path])}

        return self._page(params, "entries", {*tree, *folders}, describe, 100, 500)

    def _query(self, params, _):
        if params.get("type") != "changed_path" or not params.get("baseRef"):
            raise Refusal(422)
        old, new = (self.commits[self._resolve(params[name])] for name in ("baseRef", "ref"))

        def describe(path):
            status = "deleted" if path not in new else "modified" if path in old else "added"
            return {"kind": "changed_path", "status": status, "objectId": object_id(new[path]) if path in new else None}

        return self._page(params, "results", [p for p in old | new if old.get(p) != new.get(p)], describe, 20, 50)

    def _read(self, params, _):
        tree, files = self.commits[sha := self._resolve(params["ref"])], []
        for path in params["paths"]:
            _authorize(params, path)
            if path not in tree:
                raise Refusal(404, "File not found.")
            content = base64.b64encode(tree[path]) if params.get("encoding") == "base64" else tree[path]
            files.append({"path": path, "objectId": object_id(tree[path]), "content": content.decode()})
        return {"resolvedRef": sha, "files": files}

    def _open(self, params, _):
        base, ref = self._resolve(params.get("baseRef", MAIN)), params["branchName"]
        if self.branches.get(ref, base) != base:
            raise Refusal(409, "Workspace branch already exists at a different commit.")
        if ref in self.leases and self.leases[ref].expires > time.time():
            raise Refusal(409, "writable lease already exists")
        name, expires = f"ws_{next(self._numbers):08}", time.time() + params.get("ttlSeconds", 1800)
        space = SimpleNamespace(base=base, ref=ref, expires=expires, status="ready", sha=None, overlay={})
        self.workspaces[name] = self.leases[ref] = space
        return self._workspace(params, name)

    def _space(self, name):
        if name not in self.workspaces:
            raise Refusal(404, "Workspace not found.")
        return self.workspaces[name]

    def _workspace(self, _, name):
        space = self._space(name)
        return {"workspaceId": name, "baseCommitSha": space.base, "status": space.status, "commitSha": space.sha}

    def _upload(self, params, name):
        _authorize(params, params["path"])
        if len(params["bytes"]) > self.max_blob_bytes:
            raise Refusal(413, "Blob exceeds TREEDX_MAX_BLOB_BYTES.")
        self._space(name).overlay[params["path"]] = params["bytes"]
        return {"result": {"path": params["path"], "op": "put"}}

    def _delete(self, params, name):
        space, path = self._space(name), params["path"]
        _authorize(params, path)
        if space.overlay.get(path, self.commits[space.base].get(path)) is None:
            raise Refusal(404, "Blob not found.")
        space.overlay[path] = None
        return {"result": {"path": path, "op": "delete"}}

    def _commit(self, _, name):
        space = self._space(name)
        if space.status != "ready" or space.expires <= time.time():
            raise Refusal(409, "Workspace has expired." if space.status == "ready" else "Workspace is not writable.")
        if not space.overlay:
            raise Refusal(422, "no workspace changes to commit.")
        tree = {path: data for path, data in (self.commits[space.base] | space.overlay).items() if data is not None}
        space.sha, space.status = self.force(tree, space.ref), "committed"
        self.leases.pop(space.ref, None)
        return {"commitSha": space.sha, "changedPaths": sorted(space.overlay), "status": space.status}

    def _close(self, params, name):
        space = self._space(name)
        space.status = "closed"
        self.leases.pop(space.ref, None)
        return self._workspace(params, name)


def _may_see(params, path):
    return params.get("allowProtected") in (True, "true", "1") or not _PROTECTED.search(path)


def _authorize(params, path):
    if not _may_see(params, path):
        raise Refusal(403, "Permission denied.", protected=True)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True

    def do_GET(self):
        route, _, query = self.path.partition("?")
        body, token = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.headers["Authorization"]
        try:
            status, reply = 200, self.server.double.answer(self.command, route, token, dict(parse_qsl(query)), body)
        except Refusal as refusal:
            status, reply = refusal.status, refusal.body
        data = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass
