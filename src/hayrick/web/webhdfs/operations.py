"""What each operation does. All of them may block."""

from collections.abc import Callable

from hayrick.errors import Conflict, Denied, Invalid, NotFound, Unsupported
from hayrick.files import Posix
from hayrick.model import DEFAULT_CONTENT_TYPE
from hayrick.objects.box import Box
from hayrick.objects.stored import NOTHING
from hayrick.objects.tree import Tree
from hayrick.objects.tree_changes import TreeChanges
from hayrick.objects.tree_paths import parse_path
from hayrick.objects.tree_writing import Appending, Creating, Writing
from hayrick.web.content import describe, fill, select
from hayrick.web.messages import Response, json_response
from hayrick.web.webhdfs.call import MILLISECOND_NS, Call
from hayrick.web.webhdfs.identity import Identities
from hayrick.web.webhdfs.redirects import created, done, is_step_two, redirect
from hayrick.web.webhdfs.statuses import content_summary, file_status, partial_listing, whole_listing

Outcome = Response | tuple[Writing, Response]  # The second still has the body to take, before that answer.

_HOLDER = "a WebHDFS client"
_BYTES = describe(DEFAULT_CONTENT_TYPE, {"cache-control": "no-store"})  # A stored encoding would be undone by clients.


class Operations:
    def __init__(self, box: Box, identities: Identities) -> None:
        self._box = box
        self._identities = identities
        self._tree = Tree(box)
        self._changes = TreeChanges(box, self._tree)

    def run(self, call: Call) -> Outcome:
        if call.operation not in OPERATIONS:
            raise Unsupported(f"The operation {call.operation!r} is not supported.")
        method, run = OPERATIONS[call.operation]
        if call.request.method != method:
            raise Invalid(f"{call.operation} takes the method {method}, not {call.request.method}.")
        return run(self, call)

    def _open(self, call: Call) -> Response:
        offset, length = call.parameters.count("offset") or 0, call.parameters.count("length")
        # fsspec always gives a length, and would take an error behind a redirect for the file's bytes.
        redirects = not is_step_two(call) and (length is None or call.parameters.flag("noredirect"))
        wanted = slice(offset or None, None if length is None else offset + length)
        found = self._tree.open(call.path, call.caller, NOTHING if redirects else wanted)
        row = found.row
        if offset > row.size:
            raise Invalid(f"The offset {offset} lies past the end of {call.path}, at {row.size}.", "PastTheEnd")
        if redirects:
            return redirect(self._identities, call)
        size = row.size - offset if length is None else min(length, row.size - offset)
        response, start, stop = select(call.request.headers, _BYTES, b'"%b"' % row.etag.encode(), row.modified_ns, size)
        fill(response, found.chunks(offset + start, offset + stop), stop - start, wait=True)
        return response

    def _checksum(self, call: Call) -> Response:
        if not is_step_two(call):
            self._tree.open(call.path, call.caller, NOTHING)
            return redirect(self._identities, call)
        digest = self._tree.crc32c(call.path, call.caller)
        return _answer(FileChecksum={"algorithm": "COMPOSITE-CRC32C", "bytes": digest.hex(), "length": len(digest)})

    def _status(self, call: Call) -> Response:
        return _answer(FileStatus=file_status("", self._tree.status(call.path, call.caller), self._copies()))

    def _list(self, call: Call) -> Response:
        return whole_listing(self._tree.entries(call.path, call.caller), self._copies())

    def _list_a_page(self, call: Call) -> Response:
        after = call.parameters.exactly("startafter")
        return partial_listing(self._tree.entries(call.path, call.caller, after), self._copies())

    def _summary(self, call: Call) -> Response:
        return _answer(ContentSummary=content_summary(self._tree.summary(call.path, call.caller), self._copies()))

    def _home(self, call: Call) -> Response:
        return _answer(Path=f"/user/{call.caller.user.name}")

    def _create(self, call: Call) -> Outcome:
        if call.path.name and call.request.path.endswith(b"/"):
            raise Invalid("A file's path cannot end in /. MKDIRS makes a directory.", "InvalidPath")
        overwrite, permission = call.parameters.flag("overwrite"), call.parameters.permission()
        writing = Creating(self._box, call.path, _HOLDER, call.caller, overwrite=overwrite, permission=permission)
        return self._write(call, writing, created(call))

    def _append(self, call: Call) -> Outcome:
        return self._write(call, Appending(self._box, call.path, _HOLDER, call.caller), done())

    def _write(self, call: Call, writing: Writing, success: Response) -> Outcome:
        writing.check(int(call.request.headers.get(b"content-length", 0)))
        return (writing, success) if is_step_two(call) else redirect(self._identities, call)

    def _make_directory(self, call: Call) -> Response:
        self._changes.make_directory(call.path, call.parameters.permission(), call.caller)
        return _answer(boolean=True)

    def _rename(self, call: Call) -> Response:
        """Hadoop has two: with options it raises what stands in the way, and without it answers false."""
        destination = parse_path(call.parameters.required("destination"))
        if option := call.parameters.text("renameoptions"):
            if option.upper() not in ("NONE", "OVERWRITE"):
                raise Unsupported(f"The renameoptions are NONE and OVERWRITE, not {option!r}.")
            self._changes.rename(call.path, destination, call.caller, overwrite=option.upper() == "OVERWRITE")
            return done()
        try:
            self._changes.move(call.path, destination, call.caller)
        except (NotFound, Conflict):
            return _answer(boolean=False)
        return _answer(boolean=True)

    def _delete(self, call: Call) -> Response:
        recursive = call.parameters.flag("recursive")
        return _answer(boolean=self._changes.delete(call.path, call.caller, recursive=recursive))

    def _set_times(self, call: Call) -> Response:
        accessed_ns, modified_ns = map(call.parameters.time_ns, ("accesstime", "modificationtime"))
        return self._restate(call, Posix(accessed_ns=accessed_ns), modified_ns)

    def _set_permission(self, call: Call) -> Response:
        permission = call.parameters.permission()
        return self._restate(call, Posix(permission=0o755 if permission is None else permission))

    def _set_owner(self, call: Call) -> Response:
        owner, group = map(call.parameters.principal, ("owner", "group"))
        if not (owner or group):
            raise Invalid("SETOWNER needs an owner, a group or both.")
        return self._restate(call, Posix(owner, group))

    def _restate(self, call: Call, posix: Posix, modified_ns: int | None = None) -> Response:
        self._changes.restate(call.path, posix, modified_ns, call.caller)
        return done()

    def _issue_token(self, call: Call) -> Response:
        _refuse_a_token(call)
        renewer = call.parameters.principal("renewer") or call.caller.user.name
        return _answer(Token={"urlString": self._box.tokens.issue(call.caller, renewer)})

    def _renew_token(self, call: Call) -> Response:
        _refuse_a_token(call)
        return _answer(long=self._box.tokens.renew(call.parameters.required("token"), call.caller) // MILLISECOND_NS)

    def _cancel_token(self, call: Call) -> Response:
        self._box.tokens.cancel(call.parameters.required("token"), call.caller)
        return done()

    def _copies(self) -> int:
        return self._box.catalog.cluster.mode().copies


OPERATIONS: dict[str, tuple[str, Callable[[Operations, Call], Outcome]]] = {
    "OPEN": ("GET", Operations._open),
    "GETFILECHECKSUM": ("GET", Operations._checksum),
    "GETFILESTATUS": ("GET", Operations._status),
    "LISTSTATUS": ("GET", Operations._list),
    "LISTSTATUS_BATCH": ("GET", Operations._list_a_page),
    "GETCONTENTSUMMARY": ("GET", Operations._summary),
    "GETHOMEDIRECTORY": ("GET", Operations._home),
    "CREATE": ("PUT", Operations._create),
    "APPEND": ("POST", Operations._append),
    "MKDIRS": ("PUT", Operations._make_directory),
    "RENAME": ("PUT", Operations._rename),
    "DELETE": ("DELETE", Operations._delete),
    "SETTIMES": ("PUT", Operations._set_times),
    "SETPERMISSION": ("PUT", Operations._set_permission),
    "SETOWNER": ("PUT", Operations._set_owner),
    "GETDELEGATIONTOKEN": ("GET", Operations._issue_token),
    "RENEWDELEGATIONTOKEN": ("PUT", Operations._renew_token),
    "CANCELDELEGATIONTOKEN": ("PUT", Operations._cancel_token),
}


def _answer(**members: object) -> Response:
    return json_response(200, members)


def _refuse_a_token(call: Call) -> None:
    if call.token:
        raise Denied("A delegation token cannot get or renew one. Use the access key and the secret key.")
