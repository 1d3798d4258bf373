"""Every route, for every kind of user, and without the console's own form."""

import re
from types import SimpleNamespace

import pytest
from urllib3 import encode_multipart_formdata

from hayrick.directory.planner import REQUESTED
from hayrick.web.ui.site import ROUTES
from tests.console.visitor import Visitor, url

ADMIN = {"admin"}
OBSERVERS = ADMIN | {"admin, read-only"}
WRITERS = ADMIN | {"owner", "writer"}
READERS = OBSERVERS | WRITERS | {"reader", "owner, read-only"}
EVERYONE = READERS | {"stranger"}

ALLOWED = {
    **dict.fromkeys(["", "buckets"], EVERYONE),
    **dict.fromkeys("stores volumes tasks leases audit users user".split(), OBSERVERS),
    **{f"buckets/*{below}": READERS for below in ("", "/find", "/object", "/bytes", "/download", "/picture")},
    **dict.fromkeys("buckets/*/room buckets/*/upload do/new-folder do/delete do/delete-folder".split(), WRITERS),
    "do/share": READERS,
    "do/delete-bucket": ADMIN | {"owner"},
    "do/create-bucket": ADMIN | {"owner"},
    **{
        f"do/{action}": ADMIN
        for action in """compact scrub check enter-safe-mode leave-safe-mode read-only writable drain balance
        revoke-lease add-user change-user remove-user add-key rotate-key revoke-key grant
        make-public make-private set-quota""".split()
    },
}
CALLS = [(path, method) for path, methods in ROUTES.items() for method in methods]


@pytest.fixture(scope="module")
def scene(server, store, admin):
    bucket, manage = store.bucket("guarded", create=True), store.admin
    bucket.put("folder/a", b"private")
    store.bucket("hidden-from-most", create=True)
    for name in ("owner", "writer", "reader", "stranger", "auditor"):
        manage.add_user(name, creates_buckets=name == "owner", is_admin=name == "auditor")
    manage.change_bucket("guarded", owner="owner", grants={"writer": "write", "reader": "read"})
    keys = {name: manage.add_key(name) for name in ("owner", "writer", "reader", "stranger")}
    keys["owner, read-only"] = manage.add_key("owner", read_only=True)
    keys["admin, read-only"] = manage.add_key("auditor", read_only=True)
    query = {"bucket": "guarded", "name": "folder/a", "prefix": "folder/", "size": 1, "replace": "", "target": "x"}

    ever_requested = set()

    def requested_tasks():
        """The store may queue others by itself at any moment, and they take the places of these."""
        ever_requested.update(task.created_ns for task in store.tasks() if task.reason == REQUESTED)
        return sorted(ever_requested)

    return SimpleNamespace(
        visitors={"admin": admin} | {role: Visitor(server.url).signed_in(key) for role, key in keys.items()},
        query=query | {"user": "reader", "key": keys["reader"].access_key},
        state=lambda: (next(manage.audit()), list(bucket.list()), requested_tasks()),
    )


def call(visitor, scene, path, method, *, form_id=None, is_confirmed=True, headers=None):
    address, form_id = url(path.replace("*", "guarded"), **scene.query), visitor.form_id if form_id is None else form_id
    headers = {"x-hayrick-form": form_id} | (headers or {})
    if method == "POST" and path.endswith("upload"):
        body, kind = encode_multipart_formdata([("form", form_id), ("replace", "on"), ("file", ("a", b"private"))])
        return visitor.ask(method, address, body, headers | {"content-type": kind})
    if method == "POST":
        return visitor.post(address, {"form": form_id, "confirmed": "yes" * is_confirmed, "name": "new"}, headers)
    return visitor.ask(method, address, b"private" if method == "PUT" else None, headers)


def test_every_route_has_a_row():
    assert ALLOWED.keys() == ROUTES.keys()


@pytest.mark.parametrize(("path", "method"), CALLS)
def test_a_route_serves_only_those_who_have_the_right(server, scene, path, method):
    before = scene.state()
    for role in EVERYONE - ALLOWED[path]:
        page = call(scene.visitors[role], scene, path, method)
        assert (page.status, page.headers["x-hayrick-error"]) == (403, "AccessDenied"), role
    page = call(Visitor(server.url), scene, path, method)
    assert page.status == 403 if method == "PUT" else page.location.startswith("/ui/login")
    assert scene.state() == before
    for role in ALLOWED[path]:
        status = call(scene.visitors[role], scene, path, method, is_confirmed=False).status
        assert status in ((409,) if path == "do/balance" else (200, 204, 303)), role
    assert path.endswith("upload") or scene.state() == before  # Nothing is done before it is confirmed.


@pytest.mark.parametrize(("path", "method"), [each for each in CALLS if each[1] != "GET"])
def test_a_change_takes_the_consoles_own_form(scene, admin, path, method):
    before, anothers = scene.state(), scene.visitors["reader"].form_id
    for wrong in ({"form_id": ""}, {"form_id": anothers}, {"headers": {"sec-fetch-site": "cross-site"}}):
        page = call(admin, scene, path, method, **wrong)
        assert (page.status, page.headers["x-hayrick-error"]) == (403, "BadForm")
    assert scene.state() == before


@pytest.mark.parametrize("role", sorted(EVERYONE))
def test_pages_lead_only_where_the_visitor_may_go(scene, role):
    visitor = scene.visitors[role]
    pages = [visitor.get("buckets"), visitor.get("buckets/guarded"), visitor.get("buckets/guarded", prefix="folder/")]
    offered = {re.sub(r"^/ui/|\?.*", "", each) for page in pages for each in page.links("/ui/")} & ROUTES.keys()
    assert all(role in ALLOWED[path] for path in offered)
    assert ("do/delete" in offered, "users" in offered) == (role in WRITERS, role in OBSERVERS)
    listed = visitor.get("buckets", after="f").text
    assert ("guarded" in listed, "hidden-from-most" in listed) == (role in READERS, role in OBSERVERS)


def test_a_grant_holds_from_the_next_request(server, store, bucket, new_key):
    visitor = Visitor(server.url).signed_in(key := new_key())
    for level, status in (("read", 200), (None, 403)):
        store.admin.grant(bucket.name, key.user, level)
        assert visitor.get(f"buckets/{bucket.name}").status == status


@pytest.mark.parametrize("path", ["", "login", "buckets", "users", "no-such-page", "do/compact"])
def test_no_page_can_be_framed_or_run_anything_but_its_own_script(server, admin, path):
    page = (Visitor(server.url) if path == "login" else admin).get(path)
    policy = dict(each.split(" ", 1) for each in page.headers["content-security-policy"].split("; "))
    (nonce,) = set(page.all('nonce="([^"]*)"'))
    assert policy["script-src"] == policy["style-src"] == f"'nonce-{nonce}'"
    assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == "'none'"
    assert page.headers["cache-control"] == "no-store"
    assert all(each.startswith(("/ui/", "#")) for each in page.all('(?:src|href|action)="([^"]*)"'))
    assert not page.all(r"<script(?![^>]* src=)|<style| style=")
