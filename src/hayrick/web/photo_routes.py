"""/v1/photos, and the URLs that lead to them."""

from collections.abc import Sequence

from hayrick import wire
from hayrick.accounts import Caller
from hayrick.errors import Invalid, unwrap
from hayrick.model import Bytes
from hayrick.objects.box import Box
from hayrick.objects.families import photo_meta
from hayrick.objects.photos import Stored
from hayrick.objects.reading import FRONT
from hayrick.objects.routing import urls_of
from hayrick.web.blob_routes import blob_body, blob_lines, checked_upload, delete_blob, expected_version
from hayrick.web.failures import MethodNotAllowed, no_such_route
from hayrick.web.messages import Headers, Request, Response, json_response
from hayrick.web.threads import Threads


async def handle_photos(box: Box, threads: Threads, route: Sequence[str], request: Request, by: Caller) -> Response:
    """`route` is the path below /v1/photos."""
    headers = request.headers
    match route, "GET" if request.method == "HEAD" else request.method:
        case [], "POST":
            with threads.room_for_photos(headers):
                return await threads.decode(_create, box, headers, await blob_body(request))
        case [photo_id], "GET":
            return json_response(200, await threads.read(box.photos.describe, photo_id))
        case [photo_id], "PUT":
            with threads.room_for_photos(headers):
                return await threads.decode(replace_photo, box, photo_id, headers, await blob_body(request))
        case [photo_id], "DELETE":
            return await threads.write(_delete, box, photo_id, headers, by)
        case [photo_id, "rotate"], "POST":
            return await threads.decode(_rotate, box, photo_id, headers, await request.order(wire.Rotation))
        case [] | [_, "rotate"], _:
            raise MethodNotAllowed("POST")
        case [_], _:
            raise MethodNotAllowed("GET", "HEAD", "PUT", "DELETE")
    raise no_such_route()


def replace_photo(box: Box, photo_id: str, headers: Headers, body: Bytes) -> Response:
    upload = checked_upload(headers, body)
    return _stored(200, box.photos.replace(photo_id, upload, expected_version(box, photo_id, headers)))


def _create(box: Box, headers: Headers, body: Bytes) -> Response:
    if headers.get(b"content-type", b"").lower().startswith(b"multipart/"):
        raise Invalid(
            "Send the photo itself as the body, not in a form. With curl, that is --data-binary.", "NotAnImage"
        )
    return _stored(201, unwrap(box.photos.put_many([checked_upload(headers, body)])[0]))


def _rotate(box: Box, photo_id: str, headers: Headers, rotation: wire.Rotation) -> Response:
    return _stored(200, box.photos.rotate(photo_id, rotation.degrees, expected_version(box, photo_id, headers)))


def _delete(box: Box, photo_id: str, headers: Headers, by: Caller) -> Response:
    photo_meta(box.blobs.open(photo_id, FRONT))
    return delete_blob(box, photo_id, headers, by)


def _stored(status: int, stored: Stored) -> Response:
    return json_response(status, stored.photo, blob_lines(stored.receipt))


def url_response(box: Box, blob_id: str, size: str | None, origin: str) -> Response:
    wanted = blob_id if size is None else box.photos.id_of_size(blob_id, size)
    return json_response(200, wire.Url(unwrap(urls_of(box.directory, [wanted], origin)[0])))
