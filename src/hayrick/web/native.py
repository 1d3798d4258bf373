"""Routes all that lies under /v1."""

from functools import partial

from msgspec import UNSET, Struct

from hayrick import wire
from hayrick.accounts import Caller
from hayrick.errors import Denied
from hayrick.limits import PAGE_ENTRIES_MAX
from hayrick.objects.administration import administer
from hayrick.objects.box import Box
from hayrick.objects.listing import list_page
from hayrick.objects.rights import Right
from hayrick.orders import ORDERS, READING_ORDERS
from hayrick.volume.changes import PartOfAPhoto
from hayrick.web.auth.authority import Authority
from hayrick.web.batch_routes import handle_batch
from hayrick.web.blob_reads import A_MACHINE, BlobReads
from hayrick.web.blob_routes import blob_body, create_blobs, delete_blob, replace_blob
from hayrick.web.failures import MethodNotAllowed, no_such_route
from hayrick.web.feed_routes import handle_feed
from hayrick.web.file_routes import handle_files
from hayrick.web.hosts import origin_of
from hayrick.web.joining import Door, register
from hayrick.web.messages import Headers, Request, Response, document, json_response, query_pair
from hayrick.web.metrics_routes import metrics_response
from hayrick.web.photo_routes import handle_photos, replace_photo, url_response
from hayrick.web.queries import IdsQuery, PageQuery, ServicesQuery, SizeQuery
from hayrick.web.services_routes import services_response
from hayrick.web.threads import Threads
from hayrick.web.upkeep_routes import bucket_ttl, fsck, queue_tasks

PREFIX = b"/v1/"
_QUERIES: dict[str, type[Struct]] = {
    "blobs": IdsQuery,
    "buckets": PageQuery,
    "urls": SizeQuery,
    "services": ServicesQuery,
}


class Native:
    def __init__(
        self, box: Box, blobs: BlobReads, authority: Authority, threads: Threads, url: str, door: Door
    ) -> None:
        self._box = box
        self._blobs = blobs
        self._authority = authority
        self._threads = threads
        self._url = url
        self._door = door

    def authorised(self, headers: Headers, right: Right, bucket: str | None = None) -> Caller:
        caller = self._caller(headers)
        self._box.access.authorise(caller, right, bucket)
        return caller

    def _caller(self, headers: Headers) -> Caller:
        if (caller := self._authority.by_basic(headers)) is None:
            raise Denied("This needs the access key and the secret key, by Basic authentication.", "Unauthorized")
        return caller

    async def handle(self, request: Request) -> Response:
        box, threads, headers = self._box, self._threads, request.headers
        route = request.path.removeprefix(PREFIX).removesuffix(b"/").decode().split("/")
        reads = request.method in ("GET", "HEAD")
        match route:
            case ["blobs", _, *_] if reads:
                return await self._read_blob(request)
            case _ if request.path.startswith(A_MACHINE):
                if not reads:
                    raise MethodNotAllowed("GET", "HEAD")
                return await self._read_blob(request)
            case ["health"] if reads:
                return json_response(200, {"status": await threads.read(box.health)})
            case ["cluster", "register"]:
                return await register(self._door, threads, request)
            case ["files", *action]:
                return await handle_files(box, threads, action, request, self._caller(headers))
        right = _right_for(route, reads)
        caller = self.authorised(headers, *right)
        request.authorise_again = partial(box.access.authorise, caller, *right)
        if route[0] == "blobs" and len(route) > 2:
            route = ["blobs", "/".join(route[1:])]  # A malformed id like any other.
        if (methods := _methods_of(route)) and request.method not in methods:
            raise MethodNotAllowed(*methods)
        request.check_parameters(_QUERIES[route[0]].__struct_fields__ if reads and route[0] in _QUERIES else ())
        match route, "GET" if reads else request.method:
            case ["blobs"], "POST":
                return (await threads.write(create_blobs, box, [(headers, await blob_body(request))]))[0]
            case ["blobs"], "GET":
                more = request.query_as(IdsQuery)
                after = None if more.after is UNSET else more.after
                ids = await threads.read(box.blobs.ids, after, min(more.limit, PAGE_ENTRIES_MAX))
                return json_response(200, wire.Ids(ids))
            case ["blobs", blob_id], "PUT":
                body = await blob_body(request)
                try:
                    return await threads.write(replace_blob, box, blob_id, headers, body)
                except PartOfAPhoto:
                    return await threads.decode(replace_photo, box, blob_id, headers, body)
            case ["blobs", blob_id], "DELETE":
                return await threads.write(delete_blob, box, blob_id, headers, caller)
            case ["photos", *below], _:
                return await handle_photos(box, threads, below, request, caller)
            case ["urls", blob_id], "GET":
                size, origin = request.query().get("size"), origin_of(request.scheme, headers)
                return await threads.read(url_response, box, blob_id, size, origin)
            case ["batch", *action], "POST":
                return await handle_batch(box, threads, action, request, caller)
            case ["buckets"], "GET":
                return json_response(200, wire.Buckets(list(await threads.read(dict, box.buckets.seen_by(caller)))))
            case ["buckets", bucket], "GET":
                asked = request.query_as(PageQuery)
                where = asked.prefix, asked.delimiter, asked.after, min(asked.limit, PAGE_ENTRIES_MAX)
                return json_response(200, await threads.read(list_page, box.catalog, bucket, *where))
            case ["buckets", bucket, "ttl"], "GET":
                return await threads.read(bucket_ttl, box, bucket, caller)
            case ["buckets", bucket, "ttl"], "PUT":
                ttl = await request.order(wire.TtlOrder)
                return await threads.write(bucket_ttl, box, bucket, caller, ttl)
            case ["tasks"], "GET":
                return json_response(200, wire.Tasks(await threads.read(box.catalog.tasks)))
            case ["compact"], "POST":
                return await threads.write(queue_tasks, box, "compact", await request.order(wire.TaskOrder))
            case ["scrub"], "POST":
                return await threads.write(queue_tasks, box, "scrub", await request.order(wire.TaskOrder))
            case ["fsck"], "POST":
                return fsck(box, (await request.order(wire.FsckOrder)).mode, caller)
            case ["admin", action_name], "POST" if action_name in ORDERS:
                order = await request.order(ORDERS[action_name])
                return json_response(200, await threads.write(administer, box, order, caller))
            case ["feed", question], _:
                return await handle_feed(box.feed, threads, question, request)
            case ["metrics"], "GET":
                return await threads.read(metrics_response, box, self._url, headers)
            case ["services"], "GET":
                return await threads.read(services_response, box, request, self._url, caller)
            case ["openapi.json"], "GET":
                return await threads.read(_description)
            case ["status"], "GET":
                return json_response(200, await threads.read(box.status, self._url))
        raise no_such_route()

    async def _read_blob(self, request: Request) -> Response:
        """It passes over other parameters, such as a page's cache-buster, even if they are not text."""
        size = next((query_pair(each)[1] for each in request.raw_query.split(b"&") if each.startswith(b"size=")), None)
        read = partial(self._blobs.read, request.path, size, request.headers, request.method == "GET")
        return await self._threads.read_warm_or_cold(read)


def _description() -> Response:
    from hayrick.web.openapi.document import encoded_document  # Most servers are never asked for it.

    return document(200, wire.JSON.encode(), encoded_document())


def _methods_of(route: list[str]) -> tuple[str, ...]:
    """Nothing for a route that is unknown, or that sees to its methods itself."""
    match route:
        case ["blobs"]:
            return "GET", "HEAD", "POST"
        case ["blobs", _]:
            return "GET", "HEAD", "PUT", "DELETE"
        case ["buckets", _, "ttl"]:
            return "GET", "HEAD", "PUT"
        case ["batch", *_] | ["compact" | "scrub" | "fsck"]:
            return ("POST",)
        case ["admin", action] if action in ORDERS:
            return ("POST",)
        case ["buckets" | "urls", _]:
            return "GET", "HEAD"
        case ["buckets" | "status" | "health" | "metrics" | "services" | "openapi.json" | "tasks"]:
            return "GET", "HEAD"
    return ()


def _right_for(route: list[str], reads: bool) -> tuple[Right, str | None]:
    """And the bucket in which it is needed. What is not listed is for administrators."""
    match route:
        case ["blobs", *_] if not reads:
            return "write blobs", None
        case ["photos" | "urls", *_]:
            return "read blobs" if reads else "write blobs", None
        case ["batch", action]:
            return "read blobs" if action in ("get", "urls") else "write blobs", None
        case ["batch", bucket, action]:
            # Not "read": a batch tells which names are missing, and a public bucket must not.
            return "inspect" if action in ("get", "find", "places") else "write", bucket
        case ["buckets"]:
            return "list buckets", None
        case ["services" | "openapi.json"]:
            return "list buckets", None  # Every key has that right.
        case ["buckets", bucket]:
            return "list", bucket
        case ["buckets", bucket, "ttl"]:
            return "inspect" if reads else "own", bucket
        case ["admin", action] if ORDERS.get(action) in READING_ORDERS:
            return "observe", None
    return "observe" if reads else "administer", None
