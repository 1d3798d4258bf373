"""Routes /, /BUCKET and /BUCKET/NAME."""

from collections.abc import Set
from functools import partial

from hayrick.errors import Denied, Unsupported
from hayrick.objects.box import Box
from hayrick.web.auth import Authority
from hayrick.web.failures import MethodNotAllowed
from hayrick.web.incoming import refuse_unknown_headers
from hayrick.web.messages import NO_CONTENT, Request, Response
from hayrick.web.object_routes import ObjectRoutes, split_path
from hayrick.web.s3_listing import LISTING_PARAMETERS, list_buckets, list_objects
from hayrick.web.threads import Threads

_EMPTY = b"content-length: 0\r\n"


class S3:
    def __init__(self, box: Box, objects: ObjectRoutes, authority: Authority, threads: Threads) -> None:
        self._box = box
        self._objects = objects
        self._authority = authority
        self._threads = threads

    async def handle(self, request: Request) -> Response:
        if not self._authority.allows(request.headers):
            raise Denied("This needs the access key and the secret key, by Basic authentication.")
        box, threads, query = self._box, self._threads, request.query()
        bucket, name = split_path(request.path)
        lists = bool(bucket) and not name and request.method == "GET"
        _refuse_other_operations(query, LISTING_PARAMETERS if lists else frozenset())
        if request.method == "DELETE" or (request.method == "PUT" and not name):  # A put of an object checks its own.
            refuse_unknown_headers(request.headers)
        match "object" if name else "bucket" if bucket else "service", request.method:
            case "object", "GET" | "HEAD":
                read = partial(self._objects.read, request.path, request.headers, request.method == "GET")
                return await threads.read_warm_or_cold(read)
            case "object", "PUT":
                return await self._objects.put(request)
            case "object", "DELETE":
                return await threads.write(self._objects.delete, request.path, request.headers)
            case "bucket", "GET":
                return await threads.read(list_objects, box.catalog, bucket, query)
            case "bucket", "HEAD":
                await threads.read(box.catalog.check_bucket, bucket)
                return Response(200, _EMPTY)
            case "bucket", "PUT":
                await threads.write(box.names.create_bucket, bucket)
                return Response(200, b"location: /%b\r\n%b" % (bucket.encode(), _EMPTY))
            case "bucket", "DELETE":
                await threads.write(box.names.delete_bucket, bucket)
                return NO_CONTENT
            case "service", "GET" | "HEAD":
                return await threads.read(list_buckets, box.catalog)
            case "service", _:
                raise MethodNotAllowed("GET", "HEAD")
        raise MethodNotAllowed("GET", "HEAD", "PUT", "DELETE")


def _refuse_other_operations(query: dict[str, str], known: Set[str]) -> None:
    """In S3 a parameter such as `?acl` makes it another operation. As a plain PUT it would destroy the object."""
    if unknown := query.keys() - known - {"x-id"}:
        raise Unsupported(f"The parameter {min(unknown)!r} is not supported here.")
