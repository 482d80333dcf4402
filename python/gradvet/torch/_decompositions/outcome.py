"""The result of one check, gathered from several comparisons."""

import json
from collections.abc import Sequence
from typing import Any

from gradvet import _native
from gradvet._function import Function, Input, Options

_VERDICTS = ("unsupported", "inconclusive", "pass", "error", "fail")


class Outcome:
    """A `gradvet_check::CheckResult`, in its stored form."""

    def __init__(self, check: str, seed: int) -> None:
        self.check, self._seed = check, seed
        self.verdict = "unsupported"
        self._findings: list[dict[str, Any]] = []
        self._notes: list[str] = []

    def weigh(self, verdict: str) -> None:
        """Keeps the greater verdict."""
        self.verdict = max(self.verdict, verdict, key=_VERDICTS.index)

    def note(self, note: str) -> None:
        """Adds what is worth knowing and is no fault."""
        if note not in self._notes:
            self._notes.append(note)

    def fault(self, verdict: str, message: str, *advice: str) -> None:
        """Adds a finding that needs no numbers."""
        self._add({"check": self.check, "verdict": verdict, "message": message, "advice": advice})

    def compare(
        self, heading: str, function: Function, counterpart: Function, inputs: Sequence[Input]
    ) -> str:
        """Has the checker compare two functions at `inputs`. Findings start with `heading`."""
        options = Options(explore=False, seed=self._seed)
        result = json.loads(_native.compare(function, inputs, options, counterpart, self.check))
        self.weigh(result["verdict"])
        for finding in result["findings"]:
            self._add({**finding, "message": f"{heading}\n{finding['message']}"})
        return str(result["verdict"])

    def merge(self, other: "Outcome") -> None:
        """Takes in all that `other` holds."""
        self.weigh(other.verdict)
        for finding in other._findings:
            self._add(finding)
        for note in other._notes:
            self.note(note)

    def _add(self, finding: dict[str, Any]) -> None:
        self.weigh(finding["verdict"])
        if all(known["message"] != finding["message"] for known in self._findings):
            self._findings.append(finding)

    def stored(self) -> dict[str, Any]:
        """What the native module reads."""
        heading = {"check": self.check, "verdict": self.verdict}
        return {**heading, "findings": self._findings, "notes": self._notes}
