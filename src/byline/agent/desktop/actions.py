"""Taking a model's steps on any desktop."""

import asyncio
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from byline.agent.desktop import steps, view
from byline.agent.desktop.observation import settle
from byline.agent.desktop.scaling import Scaling
from byline.core.computer import Button, Step
from byline.core.errors import BylineError
from byline.sandbox.desktop import keys
from byline.sandbox.desktop.base import Box, Desktop, Element, StaleElement, Window

_SELECT_ALL = "cmd+a" if sys.platform == "darwin" else "ctrl+a"
_TO_THE_END = "cmd+Down" if sys.platform == "darwin" else "ctrl+End"
_WAIT_SECONDS = 1
_DRAG_MOVES, _DRAG_SECONDS = 6, 0.02  # Apps take a single jump for a click.
_MENU_SECONDS = 0.5  # GTK takes a click on an item any sooner for the one that opened its menu.


async def perform(desktop: Desktop, refs: view.Refs, step: Step) -> str:
    """Returns what it did, in a few words."""
    scaling = Scaling(*await desktop.size())
    if step.action == "cursor":
        return f"The pointer is at {scaling.to_screenshot(*await desktop.pointer())}"
    if step.action == "wait":
        await asyncio.sleep(step.seconds or _WAIT_SECONDS)
    if not steps.is_input(step):
        return steps.describe(step)
    target = refs.target(step.ref) if step.ref else None
    if target:
        if target.element.role.endswith("menu item"):
            await asyncio.sleep(_MENU_SECONDS)
        await desktop.move(*await _reach(desktop, target))
    elif step.x is not None and step.y is not None:
        await desktop.move(*scaling.to_desktop(step.x, step.y))
    if step.action == "type":
        await _type(desktop, step, target)
    elif step.action == "press":
        await _press(desktop, step, target)
    else:
        async with holding(desktop, keys.parse(step.keys) if step.keys else ()):
            await _use_pointer(desktop, step, scaling)
    return steps.describe(step, view.label(target.element) if target else "")


@asynccontextmanager
async def holding(desktop: Desktop, combination: Sequence[str]) -> AsyncIterator[None]:
    async with AsyncExitStack() as held:
        for key in combination:
            await desktop.key(key, True)
            held.push_async_callback(desktop.key, key, False)
        yield


async def tap(desktop: Desktop, combination: Sequence[str], seconds: float = 0) -> None:
    async with holding(desktop, combination):
        await asyncio.sleep(seconds)


async def _reach(desktop: Desktop, target: view.Target) -> tuple[int, int]:
    """A point at which a click would land on the element, whose window is raised if need be."""
    for may_raise in (True, False):
        windows = await desktop.windows()
        if not (window := next((it for it in windows if it.id == target.window.id), None)):
            raise StaleElement(f"The window of {view.label(target.element)} has closed.")
        box = await desktop.locate(window, target.element)
        if not (visible := box.overlap(Box(0, 0, *await desktop.size()))):
            raise BylineError(f"{view.label(target.element)} is off the screen. Move its window.")
        point = _point_in(visible, target.element)
        cover = _covering(windows, window, point, target)
        if cover is None:
            return point
        what = "a popup" if cover.is_popup else "another window"
        if cover.is_popup or not may_raise:
            break
        await desktop.focus(window)
        await settle(desktop)
    raise BylineError(f"{view.label(target.element)} is covered by {what}. Deal with that first.")


def _point_in(box: Box, element: Element) -> tuple[int, int]:
    """The middle of a field may be a button, as in a spin button."""
    if "editable" in element.states:
        return box.x + box.width // 4, box.centre[1]
    return box.centre


def _covering(
    windows: list[Window], own: Window, point: tuple[int, int], target: view.Target
) -> Window | None:
    if own.is_minimized:
        return own
    for window in reversed(windows):
        if window.id == own.id:
            break
        if not window.is_minimized and (window.frame or window.box).contains(*point):
            return None if window.id in target.popups or window.is_tooltip else window
    return None


async def _type(desktop: Desktop, step: Step, target: view.Target | None) -> None:
    if target and "multiline" in target.element.states:
        await desktop.click("left", 1)
        await tap(desktop, keys.parse(_TO_THE_END))
    elif target:
        if "editable" not in target.element.states:
            raise BylineError(f"{view.label(target.element)} takes no text.")
        await desktop.click("left", 1)
        await tap(desktop, keys.parse(_SELECT_ALL))
        if not step.text:
            await tap(desktop, ["BackSpace"])
    elif step.x is not None:
        await desktop.click("left", 1)
    await desktop.type(step.text)


async def _press(desktop: Desktop, step: Step, target: view.Target | None) -> None:
    if (target and "focused" not in target.element.states) or step.x is not None:
        raise BylineError("Keys go to whatever has the focus. Click there first.")
    for combination in keys.parse_sequence(step.keys) * step.count:
        await tap(desktop, combination, step.seconds)


async def _use_pointer(desktop: Desktop, step: Step, scaling: Scaling) -> None:
    match step.action:
        case "click":
            await desktop.click(step.button, step.count)
        case "mouse_down" | "mouse_up":
            await desktop.button(step.button, step.action == "mouse_down")
        case "scroll":
            await desktop.scroll(step.dx, step.dy)
        case "drag":
            await _drag(desktop, step.button, [scaling.to_desktop(*it) for it in step.path])


async def _drag(desktop: Desktop, button: Button, path: list[tuple[int, int]]) -> None:
    x, y = await desktop.pointer()
    moves = max(_DRAG_MOVES // len(path), 1)
    await desktop.button(button, True)
    try:
        for to_x, to_y in path:
            for n in range(1, moves + 1):
                await asyncio.sleep(_DRAG_SECONDS)
                await desktop.move(x + (to_x - x) * n // moves, y + (to_y - y) * n // moves)
            x, y = to_x, to_y
        await asyncio.sleep(_DRAG_SECONDS)
    finally:
        await desktop.button(button, False)
