"""A child process must not outlive a parent that was killed."""

import os
import threading
import time
from typing import Final

_POLL_SECONDS: Final = 0.1


def exit_with_parent(parent: int) -> None:
    """Called in the child. It polls, since loky gives its processes no handle of their parent to wait on."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, name="orphan", daemon=True).start()
