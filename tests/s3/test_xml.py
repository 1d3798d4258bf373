"""Documents that are too large, too deep, malformed, or that try to use entities."""

import pytest

from hayrick.limits import XML_BYTES_MAX, XML_DEPTH_MAX, XML_ELEMENTS_MAX, XML_SETTINGS_BYTES_MAX
from tests.http.talk import Line, request
from tests.s3.helpers import begin_upload, names_in, new_name, put_part, read

DELETE = "<Delete><Object><Key>{}</Key></Object></Delete>"
LAUGHS = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 10))


@pytest.fixture(scope="module")
def routes(s3):
    """The method, the target and the root of each request that takes XML."""
    s3.create_bucket(Bucket=(bucket := new_name("bucket")))
    upload = begin_upload(s3, bucket, "name")
    put_part(s3, upload, 1, b"part")
    s3.put_object(Bucket=bucket, Key="name")
    return [
        ("PUT", f"/{new_name('unused')}", "CreateBucketConfiguration"),
        ("PUT", f"/{bucket}?acl", "AccessControlPolicy"),
        ("PUT", f"/{bucket}?cors", "CORSConfiguration"),
        ("PUT", f"/{bucket}?lifecycle", "LifecycleConfiguration"),
        ("PUT", f"/{bucket}?tagging", "Tagging"),
        ("PUT", f"/{bucket}/name?acl", "AccessControlPolicy"),
        ("PUT", f"/{bucket}/name?tagging", "Tagging"),
        ("POST", f"/{bucket}?delete", "Delete"),
        ("POST", f"/{bucket}/name?uploadId={upload['UploadId']}", "CompleteMultipartUpload"),
    ]


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        pytest.param(f"<!DOCTYPE ROOT [{LAUGHS}]><ROOT>&e9;</ROOT>", "document type", id="nested entities"),
        pytest.param("<ROOT>&unknown;</ROOT>", "entity", id="an unknown entity"),
        pytest.param(f"<ROOT>{'<a>' * XML_DEPTH_MAX}{'</a>' * XML_DEPTH_MAX}</ROOT>", "levels", id="too deep"),
        pytest.param("<ROOT><a></ROOT>", "mismatched", id="unbalanced"),
        pytest.param("<ROOT>", "no element", id="cut short"),
        pytest.param("<Other/>", "root", id="another root"),
        pytest.param('<?xml version="1.0" encoding="absent"?><ROOT/>', "encoding", id="an unknown encoding"),
    ],
)
def test_a_malformed_document(http, routes, document, reason):
    for method, target, root in routes:
        answer = http.ask(method, target, document.replace("ROOT", root))
        assert answer.error == (400, "MalformedACLError" if target.endswith("acl") else "MalformedXML"), target
        assert reason in answer.body.decode()


def test_a_document_that_is_too_large_is_refused_unread(server, routes):
    for method, target, _ in routes:
        limit = XML_BYTES_MAX if method == "POST" else XML_SETTINGS_BYTES_MAX
        with Line(server.port) as line:
            answer = line.ask(request(method, target, None, {"content-length": limit + 1}))
        assert answer.error == (400, "EntityTooLarge"), target


def test_the_limit_holds_without_a_length(http, bucket):
    def tagging(size):
        return http.ask("PUT", f"/{bucket}?tagging", iter([b"<Tagging><TagSet/></Tagging>".ljust(size)])).error

    assert tagging(XML_SETTINGS_BYTES_MAX) == (204, None)
    assert tagging(XML_SETTINGS_BYTES_MAX + 1) == (400, "EntityTooLarge")


def test_too_many_elements(http, bucket):
    answer = http.ask("POST", f"/{bucket}?delete", f"<Delete>{'<a/>' * XML_ELEMENTS_MAX}</Delete>")
    assert (answer.error, b"elements" in answer.body) == ((400, "MalformedXML"), True)


def test_no_entity_or_nested_element_gives_a_name(s3, http, old, tmp_path):
    (file := tmp_path / "entity").write_text("name")
    for document in [
        f'<!DOCTYPE Delete [<!ENTITY e SYSTEM "{file.as_uri()}">]>{DELETE.format("&e;")}'.encode(),
        f'<!DOCTYPE Delete [<!ENTITY e "name">]>{DELETE.format("&e;")}'.encode(),
        f'<!DOCTYPE Delete [<!ENTITY e "name">]>{DELETE.format("&e;")}'.encode("utf-16"),
        DELETE.format("name<b/>more").encode(),
        DELETE.format("name</Key><Key>other").encode(),
    ]:
        assert http.ask("POST", f"/{old['Bucket']}?delete", document).error == (400, "MalformedXML")
    assert read(s3, **old) == b"old"


@pytest.mark.parametrize(
    "document",
    [
        DELETE.format("&#110;a&#x6d;e"),
        DELETE.format("<![CDATA[na]]><!-- a comment -->me"),
        '\n<?xml version="1.0"?>\n<s:Delete xmlns:s="urn:any">\n <s:Object><s:Key>name</s:Key></s:Object>\n</s:Delete>',
        "\ufeff" + DELETE.format("name"),
    ],
    ids=["references", "cdata", "namespace and spaces", "byte order mark"],
)
def test_other_spellings_of_a_good_document(s3, http, old, document):
    assert http.ask("POST", f"/{old['Bucket']}?delete", document.encode()).status == 200
    assert names_in(s3, old["Bucket"]) == []
