"""Routes all that lies under /v1."""

from functools import partial

from hayrick import wire
from hayrick.errors import Denied, NotFound, Unsupported
from hayrick.limits import BATCH_BYTES_MAX, BLOB_BYTES_MAX
from hayrick.objects.box import Box
from hayrick.objects.listing import list_page
from hayrick.web.auth import Authority
from hayrick.web.batch_routes import run_batch
from hayrick.web.blob_routes import BlobRoutes
from hayrick.web.failures import MethodNotAllowed
from hayrick.web.messages import Request, Response, json_response, page_limit, path_text
from hayrick.web.threads import Threads
from hayrick.web.upkeep_routes import bucket_ttl, fsck, queue_tasks, read_order

PREFIX = b"/v1/"
_PARAMETERS = {"blobs": {"after", "limit"}, "buckets": {"prefix", "delimiter", "after", "limit"}}


class Native:
    def __init__(self, box: Box, blobs: BlobRoutes, authority: Authority, threads: Threads, url: str) -> None:
        self._box = box
        self._blobs = blobs
        self._authority = authority
        self._threads = threads
        self._url = url

    async def handle(self, request: Request) -> Response:
        box, threads, headers = self._box, self._threads, request.headers
        route = request.path.removeprefix(PREFIX).removesuffix(b"/").decode().split("/")
        reads = request.method in ("GET", "HEAD")
        match route:
            case ["blobs", first, *more] if reads:
                read = partial(self._blobs.read, "/".join([first, *more]), headers, request.method == "GET")
                return await threads.read_warm_or_cold(read)
            case ["health"] if reads:
                await threads.read(box.catalog.last_edit_number)
                return json_response(200, {"status": "ok"})
        if not self._authority.allows(headers):
            raise Denied("This needs the access key and the secret key, by Basic authentication.", "Unauthorized")
        if unknown := request.query().keys() - (_PARAMETERS.get(route[0], ()) if reads else ()):
            raise Unsupported(f"The parameter {min(unknown)!r} is not supported here.")
        if route[0] == "blobs" and len(route) > 2:
            route = ["blobs", "/".join(route[1:])]  # A malformed id like any other.
        match route, "GET" if reads else request.method:
            case ["blobs"], "POST":
                return (await threads.write(self._blobs.create, [(b"", headers, await _blob_body(request))]))[0]
            case ["blobs"], "GET":
                query = request.query()
                ids = await threads.read(box.blobs.ids, query.get("after"), page_limit(query, "limit"))
                return json_response(200, wire.Ids(ids))
            case ["blobs", blob_id], "PUT":
                return await threads.write(self._blobs.replace, blob_id, headers, await _blob_body(request))
            case ["blobs", blob_id], "DELETE":
                return await threads.write(self._blobs.delete, blob_id, headers)
            case ["batch", *action], "POST":
                body = await request.body(BATCH_BYTES_MAX, "a batch", "Split it.")
                run = threads.read if action[-1:] in (["get"], ["find"]) else threads.write
                return await run(run_batch, box, action, headers, body)
            case ["buckets"], "GET":
                return json_response(200, wire.Buckets(list(await threads.read(box.catalog.buckets))))
            case ["buckets", bucket], "GET":
                query = request.query()
                where = query.get("prefix", ""), query.get("delimiter", ""), query.get("after", "")
                limit = page_limit(query, "limit")
                page = await threads.read(list_page, box.catalog, path_text(bucket.encode()), *where, limit)
                return json_response(200, page)
            case ["buckets", bucket, "ttl"], "GET":
                return await threads.read(bucket_ttl, box, path_text(bucket.encode()))
            case ["buckets", bucket, "ttl"], "PUT":
                ttl = await read_order(request, wire.TtlOrder)
                return await threads.write(bucket_ttl, box, path_text(bucket.encode()), ttl)
            case ["tasks"], "GET":
                return json_response(200, wire.Tasks(await threads.read(box.catalog.tasks)))
            case ["compact"], "POST":
                return await threads.write(queue_tasks, box, "compact", await read_order(request, wire.TaskOrder))
            case ["scrub"], "POST":
                return await threads.write(queue_tasks, box, "scrub", await read_order(request, wire.TaskOrder))
            case ["fsck"], "POST":
                return fsck(box, (await read_order(request, wire.FsckOrder)).mode)
            case ["status"], "GET":
                return json_response(200, await threads.read(box.status, self._url))
            case ["blobs"], _:
                raise MethodNotAllowed("GET", "HEAD", "POST")
            case ["blobs", _], _:
                raise MethodNotAllowed("GET", "HEAD", "PUT", "DELETE")
            case ["buckets", _, "ttl"], _:
                raise MethodNotAllowed("GET", "HEAD", "PUT")
            case ["batch", *_] | ["compact" | "scrub" | "fsck"], _:
                raise MethodNotAllowed("POST")
            case ["buckets"] | ["buckets", _] | ["status" | "health" | "tasks"], _:
                raise MethodNotAllowed("GET", "HEAD")
        raise NotFound("There is no such route.", "NoRoute")


async def _blob_body(request: Request) -> bytearray:
    trailer_bytes = 4 if wire.TRAILER_HEADER.encode() in request.headers else 0
    return await request.body(BLOB_BYTES_MAX + trailer_bytes, "a blob", "Store larger files by name.")
