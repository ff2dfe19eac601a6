// Turns mouse, touch and keyboard input on the mask editor's picture into changes of the masks, and zooms the picture.

import { claimDrags, find, pointIn, wheelPixels } from './dom.js';
import { MAX_CORNERS, MIN_CORNERS, editor, finishDraft, removeCorner, reshape, selectMask, selectedMask, startDraft, update } from './mask-store.js';
import { centreOf, contains, distance, edges, onFrame, shifted, withCornerShifted, withEdgeSplit } from './polygon.js';

/** How near a handle a pointer must land, and how far it must move to be a drag and not a tap, in pixels. */
const MOUSE = { reach: 12, slop: 3 };
const FINGER = { reach: 24, slop: 8 };
/** A shorter edge, in pixels, has no room for a handle in its middle. */
const MIN_SPLIT_EDGE_PX = 48;
const MAX_ZOOM = 8;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const [viewport, frame] = ['#mask-viewport', '#mask-frame'].map(find);
/** The positions in the window of the pointers that are down, by id. */
const pointers = new Map();
/** What the first pointer is doing, or null once a second finger or Escape has ended that. */
let press = null;
let zoom = 1;

/** Converts a point of the frame to a position in the window. */
function inWindow([x, y]) {
  const box = frame.getBoundingClientRect();
  return [box.left + x * box.width, box.top + y * box.height];
}

/** Magnifies the picture by `factor`, and scrolls it so that what was at `from` in the window is at `to`. */
export function zoomBy(factor, from, to = from) {
  const box = viewport.getBoundingClientRect();
  const middle = [box.left + box.width / 2, box.top + box.height / 2];
  const held = pointIn(frame, from ?? middle);
  zoom = Math.min(Math.max(zoom * factor, 1), MAX_ZOOM);
  viewport.style.setProperty('--zoom', zoom);
  viewport.scrollBy(...inWindow(held).map((part, axis) => part - (to ?? middle)[axis]));
  update();
}

/** Returns, for each edge, the point where its handle for a new corner lies, or null if it has none. */
export function splitPoints(points) {
  const hasRoom = (edge) => points.length < MAX_CORNERS && distance(...edge.map(inWindow)) >= MIN_SPLIT_EDGE_PX;
  return edges(points).map((edge) => (hasRoom(edge) ? centreOf(edge) : null));
}

/**
 * Returns what lies at a position in the window: `{ mask }`, with a `corner` or an `edge` if it is a handle, or `{}`.
 * The nearest handle wins, because the handles of a small mask overlap. Its centre competes too, so that it can be moved.
 */
function targetAt(position, reach) {
  const point = pointIn(frame, position);
  const mask = selectedMask();
  if (mask) {
    const handles = [
      ...mask.points.map((at, corner) => ({ at, corner })),
      ...splitPoints(mask.points).map((at, edge) => ({ at, edge })).filter(({ at }) => at),
      ...(contains(mask.points, point) ? [{ at: centreOf(mask.points) }] : []),
    ];
    const away = ({ at }) => distance(inWindow(at), position);
    const nearest = handles.reduce((best, handle) => (away(handle) < away(best) ? handle : best));
    if (away(nearest) <= reach) return { mask, ...nearest };
  }
  return { mask: [mask, ...(editor.masks ?? [])].find((each) => each && contains(each.points, point)) };
}

/** Adds a corner to the draft. A tap on its first or last corner finishes it, and so does a double click. */
function tapDraft(position, reach) {
  const { points } = editor.draft;
  const isNear = (corner, within) => corner && distance(inWindow(corner), position) <= within;
  if (isNear(points[0], points.length < MIN_CORNERS ? reach / 2 : reach) || isNear(points.at(-1), reach / 2)) finishDraft();
  else if (points.length >= MAX_CORNERS) update({ error: `A mask has at most ${MAX_CORNERS} corners.` });
  else update({ draft: { ...editor.draft, points: [...points, onFrame(pointIn(frame, position))] } });
}

function onPointerDown(event) {
  if (event.button !== 0) return;
  const position = [event.clientX, event.clientY];
  // Moving the focus commits a name that is being typed, before the selection changes.
  viewport.focus({ preventScroll: true });
  viewport.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, position);
  if (pointers.size > 1) {
    cancelPress();
    return;
  }
  const tool = event.pointerType === 'mouse' ? MOUSE : FINGER;
  const { mask, corner = null, edge } = editor.draft ? {} : targetAt(position, tool.reach);
  const isSplit = edge !== undefined;
  press = { ...tool, position, start: pointIn(frame, position), isSplit, points: isSplit ? withEdgeSplit(mask.points, edge) : mask?.points };
  if (mask) update({ selected: mask.name, corner: isSplit ? edge + 1 : corner, dragged: press.points, error: '' });
}

function onPointerMove(event) {
  if (!pointers.has(event.pointerId)) return;
  const position = [event.clientX, event.clientY];
  const before = [...pointers.values()];
  pointers.set(event.pointerId, position);
  if (pointers.size > 1) {
    const after = [...pointers.values()];
    zoomBy((distance(...after) || 1) / (distance(...before) || 1), centreOf(before), centreOf(after));
    return;
  }
  if (!press) return;
  press.moved ||= distance(position, press.position) >= press.slop;
  if (!press.moved) return;
  if (press.points) {
    const offset = pointIn(frame, position).map((part, axis) => part - press.start[axis]);
    update({ dragged: editor.corner === null ? shifted(press.points, offset) : withCornerShifted(press.points, editor.corner, offset) });
  } else {
    zoomBy(1, before[0], position);
  }
}

function onPointerUp(event) {
  if (!pointers.delete(event.pointerId) || !press) return;
  const { moved, isSplit, points, position, reach } = press;
  press = null;
  if (editor.dragged && (moved || isSplit)) reshape(editor.dragged);
  else if (points) update({ dragged: null });
  // A hand that slips while it places a corner still means that corner, unless it scrolled the picture.
  else if (moved && (zoom > 1 || !editor.draft)) return;
  else if (editor.draft) tapDraft(position, reach);
  else if (editor.selected) selectMask(null);
  else startDraft([onFrame(pointIn(frame, position))]);
}

function cancelPress() {
  update({ dragged: null, corner: press?.isSplit ? null : editor.corner });
  press = null;
}

/** Abandons the drag, or else the draft. Returns false if there was neither. */
export function cancelGesture() {
  if (editor.dragged) cancelPress();
  else if (editor.draft) selectMask(null);
  else return false;
  return true;
}

/** Applies a key press to the draft, the selected corner or the selected mask. Returns whether the key was handled. */
export function editByKey({ key, shiftKey }) {
  const points = !editor.dragged && selectedMask()?.points;
  if (key in ARROWS && points) {
    const offset = ARROWS[key].map((direction) => direction * (shiftKey ? 0.001 : 0.01));
    reshape(editor.corner === null ? shifted(points, offset) : withCornerShifted(points, editor.corner, offset));
  } else if ((key === 'Delete' || key === 'Backspace') && !editor.dragged) removeCorner();
  else if (key === '+' || key === '=') zoomBy(2);
  else if (key === '-') zoomBy(0.5);
  else return false;
  return true;
}

export function startMaskGestures() {
  viewport.onpointerdown = onPointerDown;
  viewport.onpointermove = onPointerMove;
  viewport.onpointerup = onPointerUp;
  viewport.onlostpointercapture = (event) => pointers.delete(event.pointerId) && cancelPress();
  claimDrags(viewport, () => pointers.size > 0);
  // A long press must not open the browser's menu in the middle of a drag.
  viewport.oncontextmenu = (event) => event.preventDefault();
  const onWheel = (event) => {
    event.preventDefault();
    zoomBy(Math.exp(-wheelPixels(event) / 400), [event.clientX, event.clientY]);
  };
  viewport.addEventListener('wheel', onWheel, { passive: false });
}
