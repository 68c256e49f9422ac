"""The Admin service."""

from recsvc.errors import InvalidArgument
from recsvc.model.database import Database
from recsvc.server.rebuilds.queue import Order, Rebuilds
from recsvc.v1 import admin_pb2 as pb
from recsvc.wire.errors import code_of
from recsvc.wire.hits import put_hits
from recsvc.wire.methods import DEFAULT_K
from recsvc.wire.status import HALVES, encode_entry, encode_status


class Admin:
    def __init__(self, database: Database, rebuilds: Rebuilds) -> None:
        self._database = database
        self._rebuilds = rebuilds

    def GetStatus(self, request: pb.GetStatusRequest) -> pb.GetStatusResponse:
        return encode_status(self._database.status())

    def Reindex(self, request: pb.ReindexRequest) -> pb.ReindexResponse:
        if request.only not in HALVES:
            raise InvalidArgument(f"{request.only} names no half of the store")
        order = Order(HALVES[request.only], request.full, request.tune)
        return pb.ReindexResponse(rebuild_id=self._rebuilds.request(order))

    def GetRebuild(self, request: pb.GetRebuildRequest) -> pb.GetRebuildResponse:
        progress = self._rebuilds.progress(request.rebuild_id)
        response = pb.GetRebuildResponse(state=f"REBUILD_STATE_{progress.state.upper()}")
        if progress.error:
            response.error, response.error_code = str(progress.error), code_of(progress.error).value[0]
        return response

    def SimilarUsers(self, request: pb.SimilarUsersRequest) -> pb.SimilarUsersResponse:
        response = pb.SimilarUsersResponse()
        put_hits(response.hits, self._database.neighbors(request.user_id, request.k or DEFAULT_K))
        return response

    def GetUser(self, request: pb.GetUserRequest) -> pb.GetUserResponse:
        return pb.GetUserResponse(history=map(encode_entry, self._database.get_user(request.user_id)))

    def EraseUser(self, request: pb.EraseUserRequest) -> pb.EraseUserResponse:
        self._database.erase_user(request.user_id)
        return pb.EraseUserResponse()
