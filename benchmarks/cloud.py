"""ECS, EventBridge, DynamoDB and the response bucket: four HTTPS servers.

The answers are fixed, but for a rule's targets and the table's items, which a handler reads back.
Invocations never overlap here, so a write's condition always holds.
"""

import json
import ssl
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from . import fixtures
from .loopback import Request, Response, serving

JSON = {"Content-Type": "application/x-amz-json-1.1"}


def operation(request: Request) -> str:
    if request.method == "PUT":
        return "PutResponse"
    return request.headers.get("x-amz-target", "").rpartition(".")[2]


class Cloud:
    #: The servers' addresses. They are apart, since on AWS each costs a handshake of its own.
    ecs: str
    events: str
    table: str
    bucket: str

    def __init__(self) -> None:
        self._requests: list[Request] = []
        self._targets: defaultdict[str, dict[str, fixtures.Json]] = defaultdict(dict)
        self._items: dict[str, fixtures.Json] = {}
        self._answers = {
            name: Response(200, json.dumps(answer).encode(), JSON)
            for name, answer in fixtures.answers().items()
        }

    def answer(self, request: Request) -> Response:
        self._requests.append(request)
        name = operation(request)
        if name == "PutResponse":
            return Response()
        if name == "ListTasks" and b"STOPPED" in request.body:
            return Response(200, b'{"taskArns":[]}', JSON)
        if name in ("PutTargets", "RemoveTargets", "ListTargetsByRule"):
            return self._answer_about_targets(name, json.loads(request.body))
        if name in ("GetItem", "PutItem"):
            return self._answer_about_items(name, json.loads(request.body))
        unknown = Response(400, b'{"__type":"UnknownOperationException"}', JSON)
        return self._answers.get(name, unknown)

    def _answer_about_targets(self, name: str, body: fixtures.Json) -> Response:
        targets = self._targets[body["Rule"]]
        targets.update((target["Id"], target) for target in body.get("Targets", []))
        for target_id in body.get("Ids", []):
            targets.pop(target_id, None)
        if name != "ListTargetsByRule":
            return Response(200, b'{"FailedEntryCount":0}', JSON)
        return Response(
            200, json.dumps({"Targets": [*targets.values()]}).encode(), JSON
        )

    def _answer_about_items(self, name: str, body: fixtures.Json) -> Response:
        answer = {}
        if name == "PutItem":
            self._items[body["Item"]["id"]["S"]] = body["Item"]
        elif item := self._items.get(body["Key"]["id"]["S"]):
            answer["Item"] = item
        return Response(200, json.dumps(answer).encode(), JSON)

    def take_requests(self) -> list[Request]:
        taken, self._requests = self._requests, []
        return taken

    def env(self) -> dict[str, str]:
        return {
            "AWS_ENDPOINT_URL": f"https://{self.events}",
            "AWS_ENDPOINT_URL_ECS": f"https://{self.ecs}",
            "AWS_ENDPOINT_URL_DYNAMODB": f"https://{self.table}",
            "STACKHAND_TABLE": "stackhand",
        }


@contextmanager
def running(tls: ssl.SSLContext) -> Iterator[Cloud]:
    cloud = Cloud()
    with ExitStack() as servers:
        cloud.ecs, cloud.events, cloud.table, cloud.bucket = (
            servers.enter_context(serving(cloud.answer, tls)) for _ in range(4)
        )
        yield cloud
