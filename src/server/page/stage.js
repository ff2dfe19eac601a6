// A large picture with a tool's lines and handles on it, for the set-up and for measuring. A handle moves with the
// pointer from wherever it was grabbed, under a magnifier, so that a finger need neither hit nor hide the point.

import { claimDrags, createElement, onEscapeWhile, renderIfChanged, svgElement, wheelPixels } from './dom.js';
import { revertGesture } from './history.js';
import { centreOf, distance } from './polygon.js';
import { createViewport } from './viewport.js';

/** How near a handle a pointer must land, and how far it must move to be a drag and not a tap, in pixels. */
const MOUSE = { reach: 18, slop: 3 };
const FINGER = { reach: 44, slop: 6 };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEY_STEP_PX = { coarse: 5, fine: 0.5 };

const plus = (a, b, times = 1) => a.map((part, axis) => part + times * b[axis]);

/**
 * Fills `box` with a stage. Its `show(picture, tool)` takes the `{ path, aspect, quarters }` of a picture, and a tool with
 * any of these functions:
 *
 * - `lines()` returns `[{ kind, points }]`, where `kind` is a CSS class.
 * - `handles()` returns `[{ label, point, move(point), drop() }]`.
 * - `grab(point, isZoomed)` returns a handle for a drag that starts on none, or nothing to let the drag pan the picture.
 *   A handle with `isWhole` moves a whole shape, and needs no magnifier.
 * - `tap(point)` takes a tap or a click away from the handles.
 * - `cancel()` takes back a drag that is abandoned.
 */
export function createStage(box) {
  const viewport = createViewport(box);
  const svg = svgElement('svg', { 'aria-hidden': true });
  const buttons = createElement('div', { className: 'handles' });
  const zoomButton = (ariaLabel, text, factor) => createElement('button', { ariaLabel, onclick: () => zoomBy(factor) }, text);
  box.append(svg, buttons, createElement('div', { className: 'zoom' }, zoomButton('Zoom out', '−', 0.5), zoomButton('Zoom in', '+', 2)));
  /** The positions of the pointers that are down, by id. */
  const pointers = new Map();
  let [picture, tool, press] = [null, {}, null];

  const handles = () => tool.handles?.() ?? [];
  const lines = () => tool.lines?.() ?? [];
  /** A handle beyond the box, as on a circle that the frame crops, waits at the box's edge. */
  const placeOf = ({ point }) => (viewport.isZoomed() ? viewport.toPosition(point) : viewport.inSight(viewport.toPosition(point)));

  function handleButton(index) {
    const onkeydown = (event) => {
      if (!(event.key in ARROWS)) return;
      event.preventDefault();
      const handle = handles()[index];
      handle.move(viewport.toPoint(plus(viewport.toPosition(handle.point), ARROWS[event.key], KEY_STEP_PX[event.shiftKey ? 'fine' : 'coarse'])));
      handle.drop?.();
      draw();
    };
    return createElement('button', { onkeydown });
  }

  function draw() {
    if (!picture) return;
    viewport.show(picture);
    const paths = lines().map(({ kind, points }) => [kind, `M${points.map((point) => viewport.toPosition(point).map((part) => part.toFixed(1))).join(' ')}`]);
    renderIfChanged(svg, paths, () => paths.flatMap(([kind, d]) => [`halo ${kind}`, kind].map((name) => svgElement('path', { class: name, d }))));
    // The buttons are reused, so that one keeps the focus while it moves.
    const all = handles();
    while (buttons.children.length < all.length) buttons.append(handleButton(buttons.children.length));
    [...buttons.children].forEach((button, index) => {
      button.hidden = !all[index];
      if (button.hidden) return;
      button.ariaLabel = all[index].label;
      [button.style.left, button.style.top] = placeOf(all[index]).map((part) => `${part}px`);
    });
  }

  function zoomBy(...how) {
    viewport.zoomBy(...how);
    draw();
  }

  function positionOf({ clientX, clientY }) {
    const { left, top } = box.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  function abandon() {
    if (press?.moved && press.handle) {
      tool.cancel?.();
      revertGesture();
    }
    press = null;
    viewport.hideLoupe();
    draw();
  }

  box.onpointerdown = (event) => {
    if (event.button !== 0 || event.target.closest('.zoom button')) return;
    const position = positionOf(event);
    box.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, position);
    if (pointers.size > 1) return abandon();
    const { reach, slop } = event.pointerType === 'mouse' ? MOUSE : FINGER;
    const away = (handle) => distance(placeOf(handle), position);
    const [nearest] = handles().filter((handle) => away(handle) <= reach).sort((a, b) => away(a) - away(b));
    press = { position, slop, isOnHandle: Boolean(nearest), handle: nearest ?? tool.grab?.(viewport.toPoint(position), viewport.isZoomed()) };
    if (press.handle) press.origin = viewport.toPosition(press.handle.point);
    if (nearest) viewport.magnify(nearest.point, position, lines().map(({ points }) => points));
  };

  box.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    const [before, position] = [[...pointers.values()], positionOf(event)];
    pointers.set(event.pointerId, position);
    const after = [...pointers.values()];
    if (pointers.size > 1) return zoomBy((distance(...after) || 1) / (distance(...before) || 1), centreOf(before), centreOf(after));
    if (!press || !(press.moved ||= distance(position, press.position) >= press.slop)) return;
    if (!press.handle) return zoomBy(1, before[0], position);
    const point = viewport.toPoint(plus(press.origin, plus(position, press.position, -1)));
    press.handle.move(point);
    draw();
    if (!press.handle.isWhole) viewport.magnify(point, position, lines().map(({ points }) => points));
  };

  box.onpointerup = (event) => {
    if (!pointers.delete(event.pointerId) || !press) return;
    const { moved, handle, isOnHandle, position } = press;
    press = null;
    viewport.hideLoupe();
    if (moved) handle?.drop?.();
    else if (!isOnHandle) tool.tap?.(viewport.toPoint(position));
    draw();
  };

  box.onlostpointercapture = (event) => pointers.delete(event.pointerId) && abandon();
  // A long press must not open the browser's menu in the middle of a drag.
  box.oncontextmenu = (event) => event.preventDefault();
  const onWheel = (event) => {
    event.preventDefault();
    zoomBy(Math.exp(-wheelPixels(event) / 400), positionOf(event));
  };
  box.addEventListener('wheel', onWheel, { passive: false });
  claimDrags(box, () => pointers.size > 0);
  onEscapeWhile(() => press, abandon);
  new ResizeObserver(draw).observe(box);

  return {
    zoomOut: () => zoomBy(0),
    /** Returns the point at these fractions of the box, whichever way the picture is turned. */
    pointAt: ([across, down]) => viewport.toPoint([across * box.clientWidth, down * box.clientHeight]),
    focusHandle: (index) => buttons.children[index]?.focus(),
    show(nextPicture, nextTool) {
      [picture, tool] = [nextPicture, nextTool];
      draw();
    },
  };
}
