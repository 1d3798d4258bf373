"""Properties of the parsers of signatures, chunks and forms, with no server. Every run tries the same examples."""

from contextlib import suppress
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from botocore.auth import HmacV1Auth, HmacV1QueryAuth, S3SigV4Auth, S3SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from hayrick.accounts import NOBODY
from hayrick.errors import Denied, Error, Invalid
from hayrick.web.auth.authority import Authority
from hayrick.web.auth.query import split_query
from hayrick.web.hosts import Hosts
from hayrick.web.payload import Payload
from hayrick.web.s3.form import Form
from tests.s3.signing import BOUNDARY, CRCS, FORM_TYPE, FORMS, Signer, checksum, form_body, message
from tests.support.server import ACCESS_KEY, SECRET_KEY

quick = settings(max_examples=100, derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)

SIGNER = Signer(time_s=1_800_000_000)


def made_of(*tokens, max_size=12):
    """Random bytes among pieces that mean something to the parser."""
    return st.lists(st.sampled_from(tokens) | st.binary(max_size=4), max_size=max_size).map(b"".join)


@st.composite
def spoilt(draw, good, insertions):
    """With one stretch taken out, put in or replaced."""
    start = draw(st.sampled_from(range(len(good) + 1)))
    end = start + draw(st.sampled_from([0, 1, 2, 5, len(good)]))
    return good[:start] + draw(insertions) + good[end:]


def readings(parse, body, step):
    """What `parse` makes of the body whole, bytewise and in steps; None where it refuses."""
    results = []
    for size in (len(body) + 1, 1, step):
        try:
            results.append(parse(body[at : at + size] for at in range(0, len(body), size)))
        except (Invalid, Denied):
            results.append(None)
    return results


def however_it_arrives(parse, body, step):
    whole, *cut = readings(parse, body, step)
    assert cut == [whole, whole]
    return whole


steps = st.integers(2, 70)


def identify(method, url, headers, signer=SIGNER):
    box = SimpleNamespace(
        access=SimpleNamespace(credential={}.get), host=SimpleNamespace(now_ns=lambda: signer.time_s * 10**9)
    )
    authority = Authority(box, [(signer.access_key, signer.secret_key)], Hosts(None))
    path, _, query = url.partition(b"?")
    return authority.identify(method.encode(), path, *split_query(query), headers)


def raw(headers):
    return {name.lower().encode(): value.encode() for name, value in headers.items()}


words = st.lists(st.sampled_from([*"aZ~-_. +%&=/?#;,é😀", "%2F", "..", "Signature="]), max_size=6).map("".join)
requests = st.builds(
    message,
    st.sampled_from(["GET", "PUT", "DELETE"]),
    words.map(lambda name: f"/bucket/{quote(name)}"),
    st.none(),
    st.dictionaries(st.sampled_from(["x-amz-meta-a", "x-amz-meta-a-b", "content-type"]), words.map(str.strip)),
    st.dictionaries(st.sampled_from(["prefix", "a", "a-b", "a b", "é", "ASignature", "response-expires"]), words),
)
ways = st.sampled_from([SIGNER.v4_header, SIGNER.v4_url, SIGNER.v2_header, SIGNER.v2_url])
credential_junk = made_of(b"/", b",", b";", b"=", b"&", b":", b" ", b"%", b"%ff", b"0", b"Signature=", max_size=3)


@pytest.mark.parametrize("auth", [S3SigV4Auth, S3SigV4QueryAuth, HmacV1Auth, HmacV1QueryAuth])
@settings(quick, max_examples=50)
@given(request=requests)
def test_whatever_botocore_signs_is_accepted(auth, request):
    is_version_4 = "V4" in auth.__name__
    assume(is_version_4 or request.query.get("response-expires") != "")  # Signers disagree on the "=".
    signed = AWSRequest(request.method, f"http://test:9000{request.url}", request.headers)
    auth(Credentials(ACCESS_KEY, SECRET_KEY), *(["s3", "us-east-1"] if is_version_4 else [])).add_auth(signed)
    url, headers = signed.url.removeprefix("http://test:9000").encode(), raw(signed.headers) | {b"host": b"test:9000"}
    caller, _ = identify(request.method, url, headers, Signer())
    assert caller.access_key == ACCESS_KEY


@quick
@given(requests, ways, st.data())
def test_the_order_of_parameters_does_not_matter(request, sign, data):
    signed = sign(request)
    path, _, query = signed.url.encode().partition(b"?")
    url = path + b"?" + b"&".join(data.draw(st.permutations(query.split(b"&"))))
    assert identify(signed.method, url, raw(signed.headers))[0].access_key == ACCESS_KEY


@quick
@given(requests, ways, words)
def test_a_signature_holds_for_one_name(request, sign, name):
    signed = sign(request).but(path=f"/bucket/{quote(name)}")
    assume(signed.path != request.path)
    with pytest.raises(Denied, match="does not match"):
        identify(signed.method, signed.url.encode(), raw(signed.headers))


@settings(quick, max_examples=400)
@given(ways, st.data())
def test_spoilt_credentials_cause_no_crash_and_never_stand_in_for_the_secret(sign, data):
    signed = sign(message("GET", "/bucket/name"))
    parts = raw(signed.headers) | {b"": signed.url.encode()}
    name = data.draw(st.sampled_from(sorted(parts)))
    parts[name] = data.draw(spoilt(parts[name], credential_junk))
    with suppress(Error):
        assert identify("GET", parts.pop(b""), parts, Signer(secret_key="other", time_s=SIGNER.time_s))[0] == NOBODY


def unchunker(url, headers, signer=SIGNER):
    def unchunk(pieces):
        payload = Payload(headers, identify("PUT", url, headers, signer)[1])
        return b"".join(data for piece in pieces for data in payload.feed(piece)), str(payload.finish())

    return unchunk


framing = made_of(b"\r\n", b"\n", b"0", b"5", b"f", b"0\r\n\r\n", b";chunk-signature=", b"x-amz-checksum-crc32:")
uploads = st.tuples(framing, st.sampled_from(list(FORMS.values())), st.sampled_from(list(CRCS)), st.integers(1, 40))


def chunked(data, form, algorithm, chunk_bytes):
    """The body, a parser for it, and what that should find."""
    put = SIGNER.chunked(message("PUT", "/bucket/name", data), form, algorithm, chunk_bytes)
    return put.body, unchunker(put.url.encode(), raw(put.headers)), (data, checksum(algorithm, data))


@quick
@given(uploads, steps)
def test_chunks_give_their_data(upload, step):
    body, parse, expected = chunked(*upload)
    assert however_it_arrives(parse, body, step) == expected


@settings(quick, max_examples=300)
@given(uploads, steps, st.data())
def test_spoilt_chunks_give_the_same_data_or_none(upload, step, data):
    body, parse, expected = chunked(*upload)
    assert however_it_arrives(parse, data.draw(spoilt(body, framing)), step) in (expected, None)


def test_the_example_of_signed_chunks_and_a_trailer_in_the_manual_of_s3():
    signer = Signer("AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", time_s=1_369_353_600)
    headers = {"host": "s3.amazonaws.com", "x-amz-storage-class": "REDUCED_REDUNDANCY"}
    put = message("PUT", "/examplebucket/chunkObject.txt", b"a" * 66_560, headers)
    put = signer.chunked(put, FORMS["signed-trailer"], "crc32c")
    assert put.body.endswith(b":d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435\r\n\r\n")
    assert unchunker(put.url.encode(), raw(put.headers), signer)([put.body]) == (b"a" * 66_560, "sOO8/Q==")


def unform(pieces):
    form = Form(FORM_TYPE)
    data = b"".join(data for piece in pieces for data in form.feed(piece))
    form.finish()
    return form.fields, form.filename, data


_EDGE = f"\r\n--{BOUNDARY}".encode()
files = made_of(b"\r", b"\n", b"\r\n", b"--", _EDGE[:-1], _EDGE[2:] + b"x").filter(
    lambda data: _EDGE not in b"\r\n" + data
)
fields = st.dictionaries(st.sampled_from(["Key", "acl", "é", "a b", "x-amz-meta-a;b"]), words | st.just("\r\n--"))
form_junk = made_of(b"\r\n", b"--", b'"', b";", b":", b"\\", b"name=", b"content-length: 1\r\n", _EDGE, max_size=3)


@quick
@given(fields, files, fields, steps)
def test_a_form_gives_its_file_and_the_fields_before_it(before, data, after, step):
    expected = {name.lower(): value for name, value in before.items()}, "é; a.jpg", data
    assert however_it_arrives(unform, form_body(before, data, "é; a.jpg", after.items()), step) == expected


@settings(quick, max_examples=300)
@given(fields, files, steps, st.data())
def test_a_spoilt_form_causes_no_crash_and_no_invented_bytes(before, file, step, data):
    """Junk before the first boundary, or a bare LF in a header, is passed over or refused, by where the cuts fall."""
    body = data.draw(spoilt(form_body(before, file), form_junk))
    accepted = list(filter(None, readings(unform, body, step)))
    assert all(found == accepted[0] and found[2] + _EDGE in body for found in accepted)


def test_a_body_that_is_cut_short_anywhere_is_refused():
    bodies = [chunked(b"0\r\n\r\n", form, "crc32", 3)[:2] for form in FORMS.values()]
    for body, parse in [*bodies, (form_body({"key": "name"}), unform)]:
        for length in range(len(body.rstrip())):
            assert however_it_arrives(parse, body[:length], 7) is None, body[:length]
