"""Which axis is which. Arrays in memory and in files follow the same rules."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from credaluq._utils.checks import integer


class Axes(NamedTuple):
    """Non-negative axes. One member's predictions have no member axis."""

    member: int | None
    classes: int


class UnclearAxes(Exception):
    """The rules give no answer. Each caller words the reason in its own terms."""

    def __init__(self, reason: str, *, name: str = "", axis: int | None = None) -> None:
        super().__init__(reason)
        self.reason, self.name, self.axis = reason, name, axis

    def worded(self, advice: Mapping[str, str], **facts: object) -> str:
        flag = "--" + self.name.replace("_", "-")
        return advice[self.reason].format(name=self.name, flag=flag, axis=self.axis, **facts)


def axis_number(axis: object, name: str, ndim: int) -> int:
    number = integer(axis, name, least=-math.inf)
    if not -ndim <= number < ndim:
        raise UnclearAxes("out_of_range", name=name, axis=number)
    return number % ndim


def resolve_axes(
    ndim: int, member_axis: int | None, class_axis: int | None, *, one_member: bool = False
) -> Axes:
    """The classes are on the last axis and the members on the last other one, where that is sure.

    >>> resolve_axes(3, None, 1)
    Axes(member=2, classes=1)
    """
    if one_member:
        if ndim > 2 and class_axis is None:
            raise UnclearAxes("member_with_many_axes")
        return Axes(None, axis_number(-1 if class_axis is None else class_axis, "class_axis", ndim))
    if ndim < 2:
        raise UnclearAxes("too_few")
    if ndim == 2 and member_axis is None:
        raise UnclearAxes("two_axes")
    if ndim > 3 and (member_axis is None or class_axis is None):
        raise UnclearAxes("many_axes")
    member = None if member_axis is None else axis_number(member_axis, "member_axis", ndim)
    if class_axis is None:
        classes = 0 if ndim == 2 and member == 1 else ndim - 1
    else:
        classes = axis_number(class_axis, "class_axis", ndim)
    if member is None:
        member = 1 if classes == 2 else 2
    if member == classes:
        raise UnclearAxes("same_axis", axis=member)
    return Axes(member, classes)


def members_seem_first(n_instances: int, n_members: int) -> bool:
    """Whether so few instances of so many members are more likely the other way round."""
    return n_instances > 1 and n_members > max(256, 10 * n_instances)
