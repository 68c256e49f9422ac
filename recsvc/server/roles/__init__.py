"""What a server is to its store: its writer, which may publish it, or a replica."""

import socket

from recsvc.errors import FailedPrecondition
from recsvc.server.addresses import Address
from recsvc.server.roles.role import Role
from recsvc.server.settings import ServerSettings
from storage.replication.standing import Following
from storage.store import Store


def role_of(settings: ServerSettings, address: Address) -> Role:
    """Opens the store, or creates it. Replication is imported only when asked for, since it needs an extra."""
    if settings.follow is not None:
        from recsvc.server.roles.replica import Replica

        return Replica(settings.folder, settings.follow)
    if following := Following.read(settings.folder):
        raise FailedPrecondition(
            f"{settings.folder} is a replica: serve it with --follow {following.source}, "
            "or make a writer in a new folder with `recsvc restore`"
        )
    if settings.publish is not None:
        from recsvc.server.roles.publishing_writer import PublishingWriter

        own = f"{socket.gethostname()}:{address.port}" if address.ip.is_unspecified else str(address)
        return PublishingWriter(settings.folder, settings.publish, settings.advertise or own)
    return Role(Store(settings.folder, create=True))
