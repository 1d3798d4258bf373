"""Long work on images and edit logs goes in steps with rests between, to leave a server to its clients."""

_REST_PER_WORK = 7
_REST_S_MAX = 0.1  # A longer step was mostly spent waiting, which costs the server nothing.


def rest_s_after(work_s: float) -> float:
    return min(_REST_PER_WORK * work_s, _REST_S_MAX)
