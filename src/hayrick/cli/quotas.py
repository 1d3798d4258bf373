"""Quotas as flags, and usage beside them."""

from hayrick import BucketInfo, UserInfo
from hayrick.client.orders import Quotas
from hayrick.objects.amounts import count_limit, size_limit
from hayrick.units import format_size


def given_quotas(size: str | None, count: str | None) -> Quotas:
    quotas = Quotas()
    if size is not None:
        quotas["quota_bytes"] = size_limit(size)
    if count is not None:
        quotas["quota_objects"] = count_limit(count)
    return quotas


def bytes_used(of: BucketInfo | UserInfo) -> str:
    return format_size(of.usage.bytes) + ("" if of.quota_bytes is None else f" of {format_size(of.quota_bytes)}")


def objects_used(of: BucketInfo | UserInfo) -> str:
    return f"{of.usage.objects:,}" + ("" if of.quota_objects is None else f" of {of.quota_objects:,}")
