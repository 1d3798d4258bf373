"""Errors in S3's XML."""

import secrets

from hayrick import wire
from hayrick.errors import Error
from hayrick.web.failures import failure_head
from hayrick.web.messages import Response
from hayrick.web.s3.xml import xml_response

_STATUS_BY_CODE = {"EntityTooLarge": 400, "RequestTimeout": 400, "MissingContentLength": 411, "InvalidPartNumber": 416}


def s3_failure(error: Error, resource: str) -> Response:
    status, request_id = _STATUS_BY_CODE.get(error.code) or wire.status_of(error), secrets.token_hex(8).upper()
    elements = [("Code", error.code), ("Message", str(error)), *error._details.items()]
    elements += [("Resource", resource), ("RequestId", request_id)]
    head = failure_head(status, error) + f"x-amz-request-id: {request_id}\r\n".encode()
    return xml_response("Error", elements, head, status)
