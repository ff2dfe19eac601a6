// Turns mouse, touch and keyboard input on a view's picture into changes of its aim.

import { keysForDrag, keysForNudge, keysForZoom, placeAt, wrapAngle } from './aim.js';
import { claimDrags, find, onEscapeWhile, pointIn, wheelPixels } from './dom.js';
import { goToPreset, steer } from './edits.js';
import { revertGesture } from './history.js';
import { fetchPresentAim, select, store, viewNamed } from './store.js';

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
/** The zoom of each key, in steps of 10%. */
const ZOOMS = { '+': 1, '=': 1, '-': -1, _: -0.2 };
/** The roll of each key, in degrees. */
const ROLLS = { '[': -1, ']': 1, '{': -0.1, '}': 0.1 };
/** A pointer that moves by fewer pixels than this is a click, which selects the view without turning it. */
const DRAG_THRESHOLD_PX = 3;

/**
 * Returns the view with `onFloor` added for its geometry, or null if the view cannot be aimed or this user may not
 * steer.
 */
function aimable(name) {
  const view = viewNamed(name);
  return store.canSteer && view && 'yaw' in view ? { ...view, onFloor: store.setup.mount.startsWith('floor') } : null;
}

/**
 * Returns the view as it is at this moment, that aim, and the place that a point of its picture shows. A recorder or a tour
 * may have moved the view since the last poll.
 */
async function grab(polled, point) {
  const aim = await fetchPresentAim(polled.name);
  const view = { ...polled, ...aim };
  return { view, aim, place: placeAt(view, point) };
}

/** The function that cancels the drag that is under way, or null. */
let cancelDrag = null;
onEscapeWhile(() => cancelDrag, (cancel) => cancel());

/**
 * Makes a drag on the canvas turn the view, so that the picture follows the pointer, and a pinch zoom it. `viewName`
 * returns the name of the view that the canvas shows.
 */
export function dragToAim(canvas, viewName) {
  let name;
  const pointers = new Map();
  let drag = null;

  /** Returns the midpoint of the first two pointers and the distance between them, which is 0 for a single pointer. */
  function measurePointers() {
    const [a, b = a] = pointers.values();
    return { middle: [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2], spread: Math.hypot(a[0] - b[0], a[1] - b[1]) };
  }

  /** Starts the drag afresh from the pointers that are down, or ends it if there are none. */
  function restartDrag() {
    const view = pointers.size > 0 && aimable(name);
    drag = view ? { ...measurePointers(), start: grab(view, pointIn(canvas, measurePointers().middle)), moved: false } : null;
    canvas.classList.toggle('held', drag !== null);
    cancelDrag = drag && cancel;
  }

  function cancel() {
    drag.isCancelled = true;
    pointers.clear();
    restartDrag();
    revertGesture();
  }

  /** Turns the view so that the place that the drag holds lies under its pointers. */
  async function follow(held, { middle, spread }) {
    const start = await held.start;
    if (!aimable(name) || held.isCancelled) return;
    // Only the first step sends the whole aim, which stops the view where it was grabbed.
    const stop = held.hasSteered ? {} : start.aim;
    held.hasSteered = true;
    const zoom = held.spread > 0 && spread > 0 ? keysForZoom(start.view, spread / held.spread) : {};
    steer(name, { ...stop, ...zoom, ...keysForDrag({ ...aimable(name), ...stop, ...zoom }, start.place, pointIn(canvas, middle)) });
  }

  canvas.addEventListener('pointerdown', (event) => {
    name = viewName();
    // A finger on any view but the selected one scrolls the page.
    if (event.button !== 0 || (event.pointerType !== 'mouse' && store.selected !== name)) return;
    const { width } = canvas.getBoundingClientRect();
    select(name);
    // On a narrow screen, selecting a thumbnail enlarges and moves it, so it is no longer under the pointer.
    if (canvas.getBoundingClientRect().width !== width) return;
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, [event.clientX, event.clientY]);
    restartDrag();
  });

  canvas.addEventListener('pointermove', (event) => {
    if (!pointers.has(event.pointerId) || !drag) return;
    pointers.set(event.pointerId, [event.clientX, event.clientY]);
    const { middle, spread } = measurePointers();
    drag.moved ||= pointers.size > 1 || Math.hypot(middle[0] - drag.middle[0], middle[1] - drag.middle[1]) >= DRAG_THRESHOLD_PX;
    if (drag.moved) follow(drag, { middle, spread });
  });

  claimDrags(canvas, () => drag);
  for (const type of ['pointerup', 'pointercancel']) {
    canvas.addEventListener(type, (event) => pointers.delete(event.pointerId) && restartDrag());
  }
}

/** Makes the mouse wheel, or a pinch on a trackpad, zoom the view. */
export function scrollToZoom(canvas, viewName) {
  const onWheel = (event) => {
    const name = viewName();
    const view = aimable(name);
    const page = find('#views');
    // If the views overflow the window, the wheel over an unselected view must scroll the page.
    const scrolls = page.scrollHeight > page.clientHeight && store.selected !== name && !event.ctrlKey;
    if (!view || !('fov' in view || 'extent' in view) || scrolls) return;
    event.preventDefault();
    select(name);
    steer(name, keysForZoom(view, Math.exp(-wheelPixels(event) / 800)));
  };
  canvas.addEventListener('wheel', onWheel, { passive: false });
}

/** Applies a key press to a view, and selects it. Returns whether the key was handled. */
export function steerByKey(name, { key, shiftKey }) {
  const view = aimable(name);
  if (!view) return false;
  const preset = /^[1-9]$/.test(key) && view.presets[key - 1];
  // A floor plan has no roll, but its yaw turns the picture in the same way.
  const spin = 'roll' in view ? 'roll' : 'yaw';
  if (key in ARROWS) steer(view.name, keysForNudge(view, ...ARROWS[key].map((direction) => direction * (shiftKey ? 0.005 : 0.05))));
  else if (key in ZOOMS) steer(view.name, keysForZoom(view, 1.1 ** ZOOMS[key]));
  else if (key in ROLLS) steer(view.name, { [spin]: wrapAngle(view[spin] + ROLLS[key]) });
  else if (preset) goToPreset(view.name, preset);
  else return false;
  select(name);
  return true;
}
