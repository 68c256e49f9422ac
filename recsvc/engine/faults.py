"""The store's errors, as users see them."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from recsvc.errors import DataLoss, FailedPrecondition, NotFound, ResourceExhausted, Unavailable
from storage.errors import Damaged, Missing, Refused, Unreachable

_OUT_OF_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NO_ACCESS = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.ENOENT)


@contextmanager
def storage_errors() -> Iterator[None]:
    try:
        yield
    except Damaged as error:
        raise DataLoss(str(error)) from error
    except Missing as error:
        raise NotFound(str(error)) from error
    except Refused as error:
        raise FailedPrecondition(str(error)) from error
    except Unreachable as error:
        raise Unavailable(str(error)) from error
    except OSError as error:
        if error.errno in _OUT_OF_ROOM:
            raise ResourceExhausted("the store's disk is full; free some room and try again") from error
        if error.errno in _NO_ACCESS:
            raise FailedPrecondition(f"the store can't be used: {error}") from error
        raise
