"""Times real processes, in turns, and checks everything that they did."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.script import Failure, expect

from . import fixtures
from .cloud import Cloud, operation
from .function import ROLE, Invocation, Subject, cold_start
from .loopback import Request
from .signature import Credentials

WARM_EVENTS = 10
#: A slower create has slept, which the fixtures are meant to give no reason for.
LONGEST_CREATE_SECONDS = 5


@dataclass
class Samples:
    """Milliseconds, but for memory."""

    cold: list[float] = field(default_factory=list)
    warm: list[float] = field(default_factory=list)
    #: The peak of a cold start.
    mebibytes: list[float] = field(default_factory=list)
    #: The requests of a cold start.
    calls: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Bench:
    cloud: Cloud
    env: dict[str, str]
    work: Path

    def reads(self, subject: Subject, samples: Samples) -> None:
        """One process: a cold READ and some warm ones, each with its own credentials."""
        caller = Credentials()
        event = fixtures.read_event(caller)
        with cold_start(subject, self.env, self.work, event) as (function, first):
            samples.cold.append(self._checked_read(first, caller))
            samples.mebibytes.append(function.peak_mebibytes())
            for _ in range(WARM_EVENTS):
                caller = Credentials()
                invocation = function.invoke(fixtures.read_event(caller))
                samples.warm.append(self._checked_read(invocation, caller))

    def creates(self, subject: Subject, samples: Samples) -> None:
        """One process: a cold `Custom::` create and a warm one."""
        event = fixtures.create_event(self.cloud.bucket)
        with cold_start(subject, self.env, self.work, event) as (function, first):
            requests = self.cloud.take_requests()
            samples.calls = Counter(map(operation, requests))
            samples.cold.append(_checked_create(event, first, requests))
            event = fixtures.create_event(self.cloud.bucket)
            second = function.invoke(event)
            requests = self.cloud.take_requests()
            samples.warm.append(_checked_create(event, second, requests))

    def _checked_read(self, invocation: Invocation, caller: Credentials) -> float:
        answer, requests = invocation.answer, self.cloud.take_requests()
        if answer.get("status") != "SUCCESS":
            raise Failure(f"a READ answered {answer}")
        wanted = fixtures.PROPERTIES | {"ServiceArn": fixtures.SERVICE_ARN}
        model = answer["resourceModel"]
        for name, value in wanted.items():
            expect(f"A READ's {name}", model.get(name), value)
        expect("A READ's calls", list(map(operation, requests)), ["DescribeServices"])
        if not caller.signed(requests[0]):
            raise Failure("a READ's call was not signed with its event's credentials")
        return (invocation.ended - invocation.began) * 1000


def _checked_create(
    event: fixtures.Json, invocation: Invocation, requests: list[Request]
) -> float:
    """The time until CloudFormation has its response."""
    uploads = [it for it in requests if operation(it) == "PutResponse"]
    expect("The number of responses", len(uploads), 1)
    response = json.loads(uploads[0].body)
    if response["Status"] != "SUCCESS":
        raise Failure(f"a create answered {response}")
    expect("The request id", response["RequestId"], event["RequestId"])
    expect("The physical id", response["PhysicalResourceId"], fixtures.SERVICE_ARN)
    calls = [it for it in requests if it is not uploads[0]]
    made = [json.loads(it.body) for it in calls if operation(it) == "CreateService"]
    expect("The desired counts sent", [it["desiredCount"] for it in made], [2])
    if "DescribeServices" not in map(operation, calls):
        raise Failure("a create succeeded without a look at the service")
    if not all(map(ROLE.signed, calls)):
        raise Failure("a create's call was not signed with the function's role")
    seconds = uploads[0].arrived - invocation.began
    if seconds > LONGEST_CREATE_SECONDS:
        counts = dict(Counter(map(operation, calls)))
        raise Failure(f"a create waited for {seconds:.0f} s, and called {counts}")
    return seconds * 1000


def in_turns(
    measure: Callable[[Subject, Samples], None],
    subjects: Sequence[Subject],
    starts: int,
) -> dict[str, Samples]:
    """Interleaves the subjects, so that a busy spell costs them all alike."""
    # The first start of each fills the page cache, and does not count.
    for subject in subjects:
        measure(subject, Samples())
    samples = {subject.name: Samples() for subject in subjects}
    for turn in range(starts):
        first = turn % len(subjects)
        for subject in [*subjects[first:], *subjects[:first]]:
            measure(subject, samples[subject.name])
    return samples
