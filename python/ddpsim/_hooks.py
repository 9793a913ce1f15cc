"""Hooks into a user's model that can neither change nor stop its training."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.utils.hooks import RemovableHandle


class Hooks:
    """A set of hooks that are removed together. A hook's exception is kept for `check`, not raised into training."""

    def __init__(self) -> None:
        self._handles: list[RemovableHandle] = []
        self._errors: list[Exception] = []

    def add(self, register: Callable[[Any], RemovableHandle], action: Callable[[Any], None]) -> None:
        """`action` gets the hook's first argument: the module, tensor or optimizer."""
        self._handles.append(register(_Guarded(action, self._errors)))

    def check(self) -> None:
        if self._errors:
            raise self._errors[0]

    def remove(self) -> None:
        while self._handles:
            self._handles.pop().remove()


class _Guarded:
    def __init__(self, action: Callable[[Any], None] | None, errors: list[Exception]) -> None:
        self._action = action
        self._errors = errors

    def __call__(self, subject: Any, *_: Any) -> None:
        # Under torch.compile the action would break the graph.
        if torch.compiler.is_compiling() or self._action is None or self._errors:
            return
        try:
            self._action(subject)
        except Exception as error:
            self._errors.append(error)

    def __reduce__(self) -> tuple[Any, ...]:
        """A model that is copied or pickled during a recording gets a hook that does nothing."""
        return _Guarded, (None, [])
